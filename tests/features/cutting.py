"""Examples straight from inline events."""

from functools import partial

from pyspark.sql import functions as F

from intentcast.config.feature_spec import FeatureSpec
from intentcast.features.examples import KernelInput, through_kernel
from intentcast.features.kernel.clock import FOREVER
from intentcast.features.kernel.labelled import labelled_examples
from intentcast.features.kernel.sampling import CutSample
from intentcast.features.kernel.shop import ShopState
from intentcast.features.store import LABELLED
from intentcast.identity.links import first_logins, logins_on_site, people
from intentcast.identity.owners import by_owner
from intentcast.purchases.activity import activity
from intentcast.schemas import UNDATED, Target
from intentcast.sessions.sessionize import days_around, sessions_of
from intentcast.sources.event_types import is_purchase
from tests.rows import MEANING, day, purchases_in

SPEC = FeatureSpec(MEANING)
MARCH = sorted(days_around([day("03-01")], 0, 30))


def kernel_input(log, days, spec=SPEC, hide_purchases=False, logs_begin=UNDATED, **options):
    logins = first_logins(log)
    known, purchases = people(logins).localCheckpoint(), purchases_in(log, spec.mapping).localCheckpoint()
    hidden = (F.col("is_purchase") | is_purchase(spec.mapping)) & F.lit(hide_purchases)
    rows = activity(log, purchases).withColumn("hidden", hidden)
    sessions = sessions_of(rows, spec.mapping, spec.gap, spec.zone).where(F.col("day").isin(days))
    orders = None if hide_purchases else purchases.withColumn("is_purchase", F.lit(True))
    options = {
        "period": (0, FOREVER - 1),
        "shop": ShopState(logs_begin),
        "orders": orders,
        "logins": logins_on_site(log),
    } | options
    return KernelInput(activity=rows, sessions=sessions, purchases=by_owner(purchases, known), people=known, **options)


def examples(log, target, days, spec=SPEC, logged=MARCH, funnel=None, **options):
    """`target` is one name or several."""
    given = kernel_input(log, days, spec, hide_purchases=funnel is not None, **options)
    targets = [target] if isinstance(target, str) else target
    samples = {Target(one): CutSample(dict.fromkeys(days, 1.0)) for one in targets}
    return through_kernel(given, partial(labelled_examples, samples, logged, funnel), LABELLED, spec)
