"""Reasons are checked against the logs themselves: the events are really taken away, and the people scored again."""

import re
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from pyspark.sql import functions as F
from scipy.special import logit

from intentcast.features.store import FeatureStore
from intentcast.models.bundle import for_executors
from intentcast.registry.access import registry_of
from intentcast.schemas import Target
from intentcast.scoring.night_pass import SCORED, scored_examples
from intentcast.sessions.sessionize import days_around
from intentcast.storage.tables import SEGMENTS
from tests.shop import last_day, opened

CART_CHANGES = ["remove_from_cart", "view_cart", "begin_checkout", "add_shipping_info", "add_payment_info"]
EVENTS = {
    "added to the cart|has .* in the basket": ["add_to_cart", *CART_CHANGES],
    "began the checkout": ["begin_checkout"],
}
PAGES = ("/basket", "/signin", "/details", "/payment", "/delivery", "/sale", "/search")


def members(folder, segment):
    rows = pd.read_parquet(folder / f"warehouse/segments/day={last_day(folder)}")
    return rows[rows.segment == segment].drop_duplicates("person_id").set_index("person_id").reasons


@pytest.mark.parametrize(("segment", "target"), [("likely_buyers", Target.VISITOR), ("came_close", Target.SESSION)])
def test_taking_a_reason_away_lowers_the_score_more_than_taking_away_something_else(demo_copy, segment, target):
    day, reasons = last_day(demo_copy), members(demo_copy, segment)
    with opened(demo_copy) as run, run.transaction() as transaction:
        store = FeatureStore(run, transaction, day)
        given = store.kernel_input({Target.SESSION: days_around([day], 2, 0)}, unlabelled=[day])
        devices = run.read(SEGMENTS, [day]).where(F.col("segment") == segment).select("visitor_id")
        events = transaction.checkpoint(given.activity.join(devices, "visitor_id", "semi"))
        bundle = for_executors(registry_of(run).bundle(registry_of(run).champion(target)))

        def scores(logs):
            rows = store.through_kernel(
                replace(given, activity=logs), partial(scored_examples, day, {target: bundle}, None), SCORED
            )
            found = rows.select("person_id", F.col(f"{target}_score").alias("probability")).dropna().toPandas()
            # With two sessions in these days, it is not known here which of them came close.
            return logit(found.drop_duplicates("person_id", keep=False).set_index("person_id").probability)

        before = scores(events)
        drops = {
            words: before - scores(events.where(events.event.isNull() | ~events.event.isin(names)))
            for words, names in EVENTS.items()
        }
        # In these logs, a product's page is viewed at the very time of its view_item.
        looks = events.where(events.event == "view_item").select("visitor_id", "time")
        drops["looked at(?!.*, among)"] = before - scores(events.join(looks, ["visitor_id", "time"], "anti"))
        for page in PAGES:
            drops[f"saw {page}"] = before - scores(events.replace(page, "/never-seen", "page"))

    drops = pd.DataFrame(drops)
    given = pd.DataFrame(
        {words: reasons[drops.index].map(lambda texts, w=words: any(re.match(w, t) for t in texts)) for words in drops}
    )
    reason, other = drops.where(given).mean(axis=1), drops.where(~given & (drops.abs() > 1e-4)).mean(axis=1)
    pairs = pd.DataFrame({"reason": reason, "other": other}).dropna()
    print(f"{segment}: {len(pairs)} people, {np.mean(pairs.reason > pairs.other):.1%} faithful", pairs.mean().to_dict())
    assert reasons.map(len).between(1, 3).all()
    assert len(pairs) >= 30
    assert np.mean(pairs.reason > pairs.other) > 0.9
    assert pairs.reason.mean() > 2 * pairs.other.mean()


def test_those_to_be_left_alone_get_only_the_definition(demo):
    assert {tuple(texts) for texts in members(demo[0], "unlikely")} == {("among the 50% least likely to buy",)}
