"""Sets up the examples that `train` and the studies fit and judge models on."""

from datetime import date

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from intentcast.config.recipe import Recipe
from intentcast.evaluation.time_split import time_split_of
from intentcast.features.kernel.sampling import CutSample
from intentcast.features.store import FeatureStore
from intentcast.features.tables import sample_of
from intentcast.run import Run
from intentcast.schemas import Target
from intentcast.sources.pages import page_name
from intentcast.storage.tables import EXAMPLES
from intentcast.storage.transaction import Transaction
from intentcast.training.experiment import Experiment


def set_up_experiment(
    run: Run, transaction: Transaction, target: Target, recipe: Recipe, logged: list[date]
) -> Experiment:
    split = time_split_of(target, logged, run.spec, run.site.gate)

    def in_section(examples: DataFrame) -> DataFrame:
        starts = [page_name(page) for page in recipe.section]
        if not starts:
            return examples
        return examples.where(F.exists("step_pages", lambda page: F.array_max(F.array(*map(page.startswith, starts)))))

    if recipe.cut == "whole_session":
        examples = transaction.checkpoint(
            in_section(FeatureStore(run, transaction, split.last_day).whole_sessions(logged, recipe))
        )
    else:
        examples = in_section(run.read(run.own(EXAMPLES[target]), split.labelled))

    def test_examples() -> DataFrame:
        """Of everyone, where the stored examples may be a sample."""
        all_stored = target is Target.SESSION and all(one == 1 for one in sample_of(run, split.test).shares.values())
        if all_stored or recipe.cut == "whole_session":
            return examples.where(split.is_test)
        everyone = {target: CutSample(dict.fromkeys(split.test, 1.0))}
        return in_section(
            FeatureStore(run, transaction, split.last_day).labelled(everyone, logged).where(split.is_test)
        )

    return Experiment(split, examples, test_examples, run.spec.mapping.views, transaction, run.site.fitting.command)
