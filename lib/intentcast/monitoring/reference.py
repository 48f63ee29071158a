"""Bundles a `visitor` model with the profile of its training data, which is the reference for drift."""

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
_PROFILED_DAYS = 28


def bundle_with_reference(run: Run, model: Model, split: TimeSplit, last_day: date) -> Bundle:
    """Return the files to register for a model that has seen the logs up to `last_day`."""
    bundle = with_onnx(Bundle.of(model))
    if split.target is not Target.VISITOR:
        return bundle
    days = [day for day in split.labelled if (last_day - day).days >= run.spec.horizon_days][-_PROFILED_DAYS:]
    active = run.read(run.own(EXAMPLES[Target.VISITOR]), days).where(F.col("active"))
    # A new site's first examples have a short history, which later nights outgrow. That must not count as drift.
    active = active.withColumn("history_days", F.lit(float(run.spec.lookback_days)))
    scored = score(active, {"probability": bundle}, ["active", "weight", *FEATURES.names])
    return with_training_profile(bundle, training_profile(scored))
