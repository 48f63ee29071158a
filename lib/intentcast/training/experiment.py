"""One target's examples, divided in time, on which any number of recipes are fitted and judged alike."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import pyarrow as pa
from pyspark.sql import Column, DataFrame

from intentcast.config.recipe import Recipe
from intentcast.evaluation.evaluate import evaluate
from intentcast.evaluation.leaks import Leak, find_leaks
from intentcast.evaluation.metrics import Slice
from intentcast.evaluation.slices import slicing_columns
from intentcast.evaluation.time_split import TimeSplit
from intentcast.models.bundle import Bundle, Model
from intentcast.models.kinds import KINDS
from intentcast.scoring.score import score
from intentcast.storage.transaction import Transaction
from intentcast.training.fit import fit
from intentcast.training.fitted import Fitted, fit_elsewhere
from intentcast.training.prepare import Pool, prepare, sample_on_driver
from intentcast.training.prepared import Prepared

# Recipes that differ only in these share their prepared blocks.
_ONLY_FOR_FITTING = {
    *("model", "units", "dropout", "learning_rate", "epochs", "patience", "mixed_precision"),
    *("leaves", "leaf_examples", "column_share", "shrinkage", "leaf_penalty"),
}


@dataclass
class Experiment:
    split: TimeSplit
    examples: DataFrame
    test_examples: Callable[[], DataFrame]
    """Those of the test period, unsampled."""
    page_views: Sequence[str]
    transaction: Transaction
    fit_command: Sequence[str] = ()
    _folders: dict[str, Path] = field(default_factory=dict)

    @cached_property
    def training(self) -> Pool:
        return Pool(self.examples.where(self.split.is_training))

    @cached_property
    def everything(self) -> Pool:
        return Pool(self.examples.where(self.split.is_known))

    @cached_property
    def test(self) -> DataFrame:
        return self.test_examples()

    @cached_property
    def test_sample(self) -> pa.Table:
        """A few thousand examples of the test period, with their weights, for explaining a model on the driver."""
        # The stored examples serve, since they have every buyer and are already built.
        return sample_on_driver(self.examples.where(self.split.is_test), buying=800, others=2400)

    def leaks(self, fair: Collection[str]) -> list[Leak]:
        return find_leaks(sample_on_driver(self.examples.where(self.split.is_known), 10_000, 20_000), fair)

    def fit(
        self, recipe: Recipe, progress: Callable[[str], None], to_serve: bool = False, hidden: Sequence[str] = ()
    ) -> Fitted:
        """On the days before the test period or, `to_serve`, on all labelled days, without the `hidden` attributes."""
        inputs = KINDS[recipe.model].inputs
        key = f"{to_serve} {list(hidden)} {inputs} {recipe.model_dump_json(exclude=_ONLY_FOR_FITTING)}"
        if key not in self._folders:
            progress("Packing the examples")
            self._folders[key] = self.transaction.scratch()
            pool = self.everything if to_serve else self.training
            prepare(pool, recipe, self.page_views, self._folders[key], hidden)
        folder = self._folders[key]
        Prepared.load(folder).model_copy(update={"recipe": recipe}).save(folder)
        if not self.fit_command:
            return fit(folder, progress)
        from intentcast.training.devices import claim_gpus

        # The command may run on this machine, and opening its model here must not take the whole GPU from the next.
        claim_gpus()
        return fit_elsewhere(self.fit_command, folder, progress)

    def judge(
        self, models: Mapping[str, Model], slices: Callable[[DataFrame], Mapping[str, Column]]
    ) -> dict[str, Slice]:
        """`slices` is given the scored test examples, which have the `slicing_columns`."""
        # A model that is given under two names is scored once.
        firsts = {name: next(other for other in models if models[other] is model) for name, model in models.items()}
        bundles = {name: Bundle.of(models[name]) for name in dict.fromkeys(firsts.values())}
        scored = self.transaction.checkpoint(
            score(self.test.withColumns(slicing_columns()), bundles, ["person_id", "label", *slicing_columns()])
        )
        return evaluate(
            scored.withColumns({name: scored[first] for name, first in firsts.items()}), list(models), slices(scored)
        )
