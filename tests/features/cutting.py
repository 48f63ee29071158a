"""Examples straight from inline events."""

from functools import partial

from pyspark.sql import functions as F

from intentcast.config.feature_spec import FeatureSpec
from intentcast.features.examples import KernelInput, through_kernel
from intentcast.features.kernel.clock import FOREVER
from intentcast.features.kernel.labelled import labelled_examples
from intentcast.features.kernel.sampling import CutSample
from intentcast.features.store import LABELLED
from intentcast.identity.links import first_logins, people
from intentcast.identity.owners import by_owner
from intentcast.purchases.activity import activity
from intentcast.schemas import UNDATED, Target
from intentcast.sessions.sessionize import days_around, sessions_of
from intentcast.sources.event_types import is_purchase
from tests.rows import MEANING, day, purchases_in

SPEC = FeatureSpec(MEANING)
MARCH = sorted(days_around([day("03-01")], 0, 30))


def kernel_input(log, days, spec=SPEC, hide_purchases=False, **options):
    known, purchases = people(first_logins(log)).localCheckpoint(), purchases_in(log, spec.mapping)
    hidden = (F.col("is_purchase") | is_purchase(spec.mapping)) & F.lit(hide_purchases)
    rows = activity(log, purchases).withColumn("hidden", hidden)
    sessions = sessions_of(rows, spec.mapping, spec.gap, spec.zone).where(F.col("day").isin(days))
    options = {"period": (0, FOREVER - 1)} | options
    return KernelInput(activity=rows, sessions=sessions, purchases=by_owner(purchases, known), people=known, **options)


def examples(log, target, days, spec=SPEC, logged=MARCH, logs_begin=UNDATED, funnel=None, **options):
    given = kernel_input(log, days, spec, hide_purchases=funnel is not None, **options)
    work = partial(labelled_examples, {Target(target): CutSample(dict.fromkeys(days, 1.0))}, logged, funnel)
    return through_kernel(given, work, LABELLED, spec, logs_begin)
