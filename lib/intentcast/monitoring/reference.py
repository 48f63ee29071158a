"""Bundles a model with the profile of its training data, which is the reference for drift."""

from datetime import date

from pyspark.sql import functions as F

from intentcast.evaluation.time_split import TimeSplit
from intentcast.models.bundle import Bundle, Model, with_onnx
from intentcast.monitoring.drift import training_profile
from intentcast.monitoring.night import with_training_profile
from intentcast.run import Run
from intentcast.schemas import FEATURES, Target
from intentcast.scoring.score import score
from intentcast.storage.tables import EXAMPLES

# Only the latest training days are profiled, so that after a lasting change, retraining eventually clears the alarm.
_PROFILED_DAYS, _PROFILED_CUSTOMER_DAYS = 28, 7


def bundle_with_reference(run: Run, model: Model, split: TimeSplit, last_day: date) -> Bundle:
    """Return the files to register for a model that has seen the logs up to `last_day`."""
    bundle = with_onnx(Bundle.of(model))
    # A night scores a session at its last page view, which stored examples are no sample of.
    if (target := split.target) is Target.SESSION:
        return bundle
    known = [day for day in split.labelled if (last_day - day).days >= run.spec.horizon_of(target)]
    days = known[-(_PROFILED_CUSTOMER_DAYS if target is Target.CUSTOMER else _PROFILED_DAYS) :]
    examples = run.read(run.own(EXAMPLES[target]), days).where(F.col("active") | F.lit(target is Target.CUSTOMER))
    # A new site's first examples have a short history, which later nights outgrow. That must not count as drift.
    examples = examples.withColumn("history_days", F.lit(float(run.spec.lookback_days)))
    scored = score(examples, {"probability": bundle}, ["active", "weight", *FEATURES.names])
    return with_training_profile(bundle, training_profile(scored, target, len(days)))
