"""Purchase and churn among those active on the day, on the GA4 sample. docs/results.md has the method.

uv run python -m tests.benchmarks.accuracy_ga4 site.toml [--validation] [--churn-model MODEL]
"""

from argparse import ArgumentParser
from dataclasses import replace
from datetime import date, timedelta

import lightgbm
import numpy as np
import pandas as pd
from pyspark.sql import functions as F

from intentcast.config.load import load_site
from intentcast.evaluation.evaluate import evaluate_arrays
from intentcast.evaluation.metrics import estimate
from intentcast.ingest.usable_days import usable_days
from intentcast.models.kinds import resolved
from intentcast.schemas import BROWSING_NUMBERS, NUMBERS, Target
from intentcast.steps.context import running
from intentcast.steps.features import features
from intentcast.training.fit_rule import fit_rule
from intentcast.training.setup import set_up_experiment

VALIDATION, TEST = (date(2020, 12, 23), date(2020, 12, 30)), (date(2021, 1, 6),)
COUNTS = BROWSING_NUMBERS[: BROWSING_NUMBERS.index("active_days_week")]
"""The numbers that release 0.1.0 had."""


def on_week(experiment, first, numbers=NUMBERS):
    """The experiment whose test period is this week, with all other numbers set to 0, and that week's active people."""
    split = replace(experiment.split, test=[first + timedelta(days) for days in range(7)])
    examples = experiment.examples.withColumns({name: F.lit(0.0) for name in NUMBERS if name not in numbers})
    active = (
        examples.where(split.is_test & F.col("active"))
        .toArrow()
        .sort_by([("day", "ascending"), ("person_id", "ascending")])
    )
    assert set(active["weight"].to_pylist()) == {1}
    return replace(experiment, split=split, examples=examples, _folders={}), active


def purchase(run, experiment, first, options):
    scores = {}
    for name, numbers, changes in (("today", NUMBERS, {}), ("0.1.0", COUNTS, {"idle_weight": 1})):
        week, active = on_week(experiment, first, numbers)
        scores[name] = week.fit(resolved(run.site.training, Target.VISITOR, **changes), print).model.predict(active)
    return active, scores


def churn(run, experiment, first, options):
    week, active = on_week(experiment, first)
    rows = week.training.examples.where("active").select("label", *COUNTS).toPandas()
    plain = lightgbm.LGBMClassifier(verbose=-1).fit(rows[list(COUNTS)], rows["label"])
    recipe = resolved(run.site.training, Target.CHURN, options.churn_model)
    return active, {
        "today": week.fit(recipe, print).model.predict(active),
        "plain LightGBM": plain.predict_proba(active.select(COUNTS).to_pandas())[:, 1],
        "rule": fit_rule(week.training.examples, Target.CHURN).predict(active),
    }


def report(target, weeks):
    """Print each model's mean AUC over the weeks, and today's lead. A person is in one bootstrap group in all weeks."""
    parts = [
        evaluate_arrays(
            (pd.util.hash_array(rows["person_id"].to_numpy()) >> 1).astype(int), np.asarray(rows["label"]), scores
        )
        for rows, scores in weeks
    ]
    aucs = {name: np.mean([part.models[name].aucs for part in parts], axis=0) for name in parts[0].models}
    for name, own in aucs.items():
        each = [f"{part.models[name].auc.value:.3f} of {part.examples:,} with {part.buyers:,}" for part in parts]
        print(f"> {target}, {name}: {estimate(own):.3f}, lead {estimate(aucs['today'] - own):+.3f}; {each}")


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("config")
    parser.add_argument("--validation", action="store_true", help="Use the two validation weeks, not the test week.")
    parser.add_argument("--only", type=Target)
    parser.add_argument("--churn-model")
    options = parser.parse_args()
    with running(load_site(options.config), "benchmark") as run:
        features(run)
        for target, compare in {Target.CHURN: churn, Target.VISITOR: purchase}.items():
            if options.only in (None, target):
                with run.transaction() as transaction:
                    experiment = set_up_experiment(run, transaction, target, run.site.training, usable_days(run))
                    firsts = VALIDATION if options.validation else TEST
                    report(target, [compare(run, experiment, first, options) for first in firsts])
