"""One target's examples, split in time, on which any number of recipes are fitted and evaluated alike."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from intentcast.config.recipe import Recipe
from intentcast.evaluation.evaluate import evaluate
from intentcast.evaluation.leaks import Leak, find_leaks
from intentcast.evaluation.metrics import Slice
from intentcast.evaluation.revenue import RevenueMetrics, evaluate_revenue
from intentcast.evaluation.slices import slicing_columns
from intentcast.evaluation.time_split import TimeSplit
from intentcast.locations import AnyPath
from intentcast.models.amount import Amount
from intentcast.models.bundle import Bundle, Model
from intentcast.models.kinds import KINDS
from intentcast.models.user_code.feature_checks import checked_columns
from intentcast.scoring.score import score
from intentcast.storage.transaction import Transaction
from intentcast.training.fit import fit
from intentcast.training.fitted import Fitted, fit_elsewhere
from intentcast.training.prepare import Pool, prepare, sample_on_driver
from intentcast.training.prepared import Prepared

# Recipes that differ only in these share their prepared blocks.
_ONLY_FOR_FITTING = {
    *("model", "parameters", "units", "dropout", "learning_rate", "epochs", "patience", "mixed_precision"),
    *("leaves", "leaf_examples", "column_share", "shrinkage", "leaf_penalty", "random_splits"),
}


@dataclass
class Experiment:
    split: TimeSplit
    examples: DataFrame
    test_examples: Callable[[], DataFrame]
    """Returns the examples of the test period, unsampled."""
    page_views: Sequence[str]
    transaction: Transaction
    fit_command: Sequence[str] = ()
    _folders: dict[str, AnyPath] = field(default_factory=dict)

    @cached_property
    def training(self) -> Pool:
        """The examples whose labels are known before the test period."""
        return Pool(self.examples.where(self.split.is_training))

    @cached_property
    def everything(self) -> Pool:
        """All labelled examples, including those of the test period."""
        return Pool(self.examples.where(self.split.is_known))

    @cached_property
    def test(self) -> DataFrame:
        return self.test_examples()

    @cached_property
    def test_sample(self) -> pa.Table:
        """A few thousand examples of the test period, with their weights, for explaining a model on the driver."""
        # The stored examples serve, since they have every buyer and are already built.
        return sample_on_driver(self.examples.where(self.split.is_test), buying=800, others=2400)

    def leaks(self, fair: Collection[str], recipe: Recipe | None = None) -> list[Leak]:
        """Return the leaks in the labelled examples and in the extra features of `recipe`, except those in `fair`."""
        sample = sample_on_driver(self.examples.where(self.split.is_known), 10_000, 20_000)
        if recipe is None or not recipe.extra_features:
            return find_leaks(sample, fair)
        return find_leaks(sample, fair, checked_columns(recipe.extra_features, recipe.code, sample))

    def fit(
        self, recipe: Recipe, progress: Callable[[str], None], to_serve: bool = False, hidden: Sequence[str] = ()
    ) -> Fitted:
        """Fit `recipe` on the days before the test period or, with `to_serve`, on all labelled days.

        The customer attributes in `hidden` are left out. `progress` is called with a line of text for each stage.
        """
        inputs = KINDS[recipe.model].inputs
        settings = recipe.model_dump_json(exclude=_ONLY_FOR_FITTING)
        key = f"{to_serve} {list(hidden)} {inputs} {recipe.code.libraries} {settings}"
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

    def evaluate(
        self, models: Mapping[str, Model], slices: Callable[[DataFrame], Mapping[str, Column]]
    ) -> dict[str, Slice]:
        """Score the test period with each model, and return the metrics of all models on each slice.

        `slices` takes the scored test examples, which have the `slicing_columns`, and returns each slice's condition.
        """
        return self.scored(models).metrics(slices)

    def scored(self, models: Mapping[str, Model], amounts: Mapping[str, Amount] | None = None) -> "ScoredTest":
        """Score the test period with each model, and with each model of the amount."""
        # An estimator's name has dots, which Spark reads as nesting. A model given under two names is scored once.
        distinct = {id(model): model for model in models.values()}
        column_of = {key: f"model_{number}" for number, key in enumerate(distinct)}
        bundles = {column_of[key]: Bundle.of(model) for key, model in distinct.items()}
        kept = ["person_id", "label", "revenue", *slicing_columns()]
        rows = score(self.test.withColumns(slicing_columns()), {**bundles, **(amounts or {})}, kept)
        return ScoredTest(self.transaction.checkpoint(rows), {name: column_of[id(one)] for name, one in models.items()})


@dataclass(frozen=True)
class ScoredTest:
    rows: DataFrame
    columns: Mapping[str, str]
    """The column of each model's probabilities. A model of the amount has a column under its own name."""

    def metrics(self, slices: Callable[[DataFrame], Mapping[str, Column]]) -> dict[str, Slice]:
        """Return the metrics of all models on each slice."""
        return {
            name: replace(part, models={model: part.models[column] for model, column in self.columns.items()})
            for name, part in evaluate(self.rows, sorted(set(self.columns.values())), slices(self.rows)).items()
        }

    def revenue(self, forecasts: Mapping[str, tuple[str, str]]) -> dict[str, RevenueMetrics]:
        """Return the metrics of each forecast, which is the product of a named model and a named amount."""
        products = {name: F.col(self.columns[model]) * F.col(amount) for name, (model, amount) in forecasts.items()}
        return evaluate_revenue(self.rows.withColumns(products), list(forecasts)) if forecasts else {}
