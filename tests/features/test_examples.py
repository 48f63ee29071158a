import random
from dataclasses import replace
from datetime import timedelta

import pyarrow as pa
import pytest
from pyspark.sql import functions as F

from intentcast.config.feature_spec import FeatureSpec
from intentcast.features.attributes import with_attributes
from intentcast.features.kernel.clock import micros_of
from intentcast.features.kernel.session_cuts import AT_ONCE
from intentcast.features.labels import with_labels, with_returns, with_revenue
from intentcast.identity.owners import with_owners
from intentcast.schemas import FEATURES, RECEIPT_DELAY, TIME, Target
from tests.features.cutting import MARCH, SPEC, examples, kernel_input
from tests.rows import MEANING, at, day, event, events, rows_of


def test_an_example_counts_its_history_and_lists_its_steps(spark):
    log = events(
        spark,
        [
            event("phone", "02-01 10:00", page="/too-old"),
            event("phone", "02-20 10:00", "cart", page="/hat", user_id="ann"),
            event("laptop", "10:00", page="/", user_id="ann", device="desktop", channel="email"),
            event("laptop", "10:01", page="/hat", category="hats"),
            event("laptop", "10:01", "scroll", page="/hat"),
            event("laptop", "10:02", "cart", page="/hat"),
        ],
    )

    [found] = examples(log, Target.SESSION, [day("03-01")]).where("page_view = 2").toArrow().to_pylist()

    assert found["person_id"] == "phone"
    assert (found["step_events"], found["step_pages"]) == (["view", "scroll", "view"], ["/", "/hat", "/hat"])
    assert (found["step_categories"], found["step_ages"]) == (["", "", "hats"], [60, 0, 0])
    assert [found[name] for name in ("events", "page_views", "carts", "carts_week", "devices")] == [4, 2, 1, 0, 2]
    assert (found["seconds_since_cart"], found["seconds_since_purchase"]) == (9 * 86400 + 60, None)
    assert (found["earlier_visits"], found["seconds_between_visits"]) == (1, 9 * 86400)
    assert set(found["traits"]) == {
        *("device=desktop", "channel=email", "logged_in=yes"),
        *("did=view", "did=scroll", "did=cart", "saw=/", "saw=/hat"),
    }


def test_a_referral_from_the_site_itself_is_a_trait_and_hides_no_channel(spark):
    channels = {"10:00": "cpc", "10:01": "internal", "10:02": None, "10:03": "email", "10:04": None}
    log = events(spark, [event("ann", time, channel=channel) for time, channel in channels.items()])

    found = examples(log, Target.SESSION, [day("03-01")]).orderBy("page_view").collect()

    assert [[trait for trait in row.traits if not trait.startswith(("did", "saw"))] for row in found] == [
        ["channel=cpc"],
        ["channel=cpc", "self_referred=yes"],
        ["channel=cpc", "self_referred=yes"],
        ["channel=email"],
    ]


def test_a_long_history_keeps_its_latest_steps_and_all_its_counts(spark):
    log = events(spark, [event("ann", f"03-0{n} 10:00", page=f"/{n}") for n in range(1, 6)])

    found = examples(log, Target.VISITOR, [day("03-05")], FeatureSpec(MEANING, max_steps=2))

    assert rows_of(found, "step_pages", "page_views", "active_days") == [(["/4", "/5"], 5, 5)]


def test_pings_are_time_on_page_a_repeat_is_no_purchase_and_a_short_history_is_told_from_an_idle_one(spark):
    pings = [event("ann", at("10:01") + timedelta(seconds=10 * n), "ping") for n in range(2100)]
    bought = [event("bob", f"03-0{n} 10:00", "purchase", order_id="T1") for n in (1, 2)]
    rows = [event("ann", "10:00", "cart"), *pings, event("ann", "16:00", "purchase"), event("cat", "10:00", "ping")]
    spec = FeatureSpec(replace(MEANING, pings=("ping",)))

    found = examples(events(spark, rows + bought), Target.VISITOR, [day("03-02")], spec, logs_begin=day("02-27"))

    assert rows_of(found, "person_id", "step_events", "events", "earlier_visits", "purchases", "history_days") == [
        ("ann", ["cart", "purchase"], 2, 0, 1, 4),
        ("bob", ["purchase", "purchase"], 2, 1, 1, 4),
        ("cat", ["ping"], 1, 0, 0, 4),
    ]


def random_events(dice, group, start, count):
    """Two devices and two users, with logins, orders, ties and bursts."""
    time, rows = start, []
    for _ in range(count):
        time += timedelta(seconds=dice.choice([0, 0, 0.001, 1, 3, 40, 40, 600, 1800, 40_000]))
        name = dice.choices(["view", "cart", "scroll", "purchase", "order"], [30, 5, 8, 2, 1])[0]
        user = dice.choices([None, f"{group} ann", f"{group} bob"], [0 if name == "order" else 30, 4, 1])[0]
        device = None if name == "order" else f"{group} {dice.choice('aab')}"
        details = {field: dice.choice([None, "x", "y", "z"]) for field in ("page", "category", "device", "channel")}
        details |= {field: dice.choice([None, 5.5, 30]) for field in ("price", "value")}
        rows.append(event(device, time, name, user_id=user, offline=name == "order", item=dice.choice("pq"), **details))
    return rows


def group_of(key):
    return key[0].removeprefix("user:").split()[0]


def features_by_cut(log, targets):
    found = examples(log, targets, MARCH[:6]).toArrow().to_pylist()
    key = ("person_id", "target", "session_id", "page_view", "cut")
    return {tuple(row[name] for name in key): {name: row[name] for name in FEATURES.names} for row in found}


@pytest.mark.parametrize("targets", [["session"], ["visitor", "churn", "customer"]], ids="+".join)
@pytest.mark.parametrize("seed", range(2))
def test_nothing_after_a_cut_changes_its_features_or_whether_it_exists(spark, targets, seed):
    dice = random.Random(seed)
    logs = {str(group): random_events(dice, group, at("08:00"), 60) for group in range(150)}
    before = features_by_cut(events(spark, [row for rows in logs.values() for row in rows]), targets)

    # Each group of visitors gets a new future, from just after one of its own cuts.
    chosen, changed = {}, []
    for group, rows in logs.items():
        chosen[group] = dice.choice(sorted(key[-1] for key in before if group_of(key) == group) or [at("00:00")])
        edge = chosen[group] + RECEIPT_DELAY + AT_ONCE
        changed += [row for row in rows if row["time"] <= edge]
        changed += random_events(dice, group, edge + timedelta(microseconds=1), dice.choice([0, 30]))
    after = features_by_cut(events(spark, changed), targets)

    def up_to_the_change(found):
        return {key: value for key, value in found.items() if key[-1] <= chosen[group_of(key)]}

    assert all(sum(key[1] == target for key in up_to_the_change(before)) > 300 for target in targets)
    assert up_to_the_change(after) == up_to_the_change(before)
    assert after != before


def test_the_order_of_rows_and_the_number_of_partitions_change_nothing(spark):
    dice = random.Random(3)
    rows = [row for group in range(30) for row in random_events(dice, group, at("08:00"), 60)]

    in_order = features_by_cut(events(spark, rows).coalesce(1), Target.SESSION)
    shuffled = features_by_cut(events(spark, dice.sample(rows, len(rows))).repartition(7), Target.SESSION)

    assert shuffled == in_order != {}


def test_a_cut_gets_the_customer_row_that_was_valid_then_and_a_bare_date_counts_from_its_end(spark):
    schema = pa.schema({"user_id": pa.string(), "valid_from": TIME, "attributes": pa.map_(pa.string(), pa.string())})
    customers = pa.table(
        [["ann", "ann"], [at("03-02 00:00"), at("03-04 00:00")], [{"tier": "new"}, {"tier": "gold", "age": "34"}]],
        schema,
    )
    cuts = pa.table({"linked_user": ["ann"] * 3 + [None], "cut": [at(f"03-0{n} 12:00") for n in (2, 4, 5, 6)]})

    found = with_attributes(spark.createDataFrame(cuts), spark.createDataFrame(customers), "UTC").orderBy("cut")

    assert [row.attributes for row in found.collect()] == [[], ["tier=new"], ["age=34", "tier=gold"], []]


def test_an_example_has_the_attributes_of_the_user_that_its_device_was_linked_to_at_the_cut(spark):
    schema = pa.schema({"user_id": pa.string(), "valid_from": TIME, "attributes": pa.map_(pa.string(), pa.string())})
    customers = pa.table([["ann"] * 2, [None, at("03-03 00:00")], [{"tier": "new"}, {"tier": "gold"}]], schema)
    logins = {"03-01": None, "03-02": "ann", "03-03": None, "03-04": None, "03-05": "bob"}
    log = events(spark, [event("phone", f"{on} 10:00", user_id=user) for on, user in logins.items()])

    found = examples(log, Target.SESSION, MARCH, customers=spark.createDataFrame(customers)).orderBy("cut").collect()

    assert [row.attributes for row in found] == [[], ["tier=new"], ["tier=new"], ["tier=gold"], []]
    assert [row.page_views for row in found] == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("target", [["session"], ["visitor", "churn", "customer"]], ids="+".join)
def test_a_days_examples_are_the_same_whatever_period_they_are_built_with(spark, target):
    dice, one_day = random.Random(4), day("03-03")
    log = events(spark, [row for group in range(60) for row in random_events(dice, group, at("08:00"), 80)])
    period = micros_of(at("03-03 00:00")), micros_of(at("03-05 00:00")) - 1

    together = examples(log, target, MARCH[:6]).where(F.col("day") == one_day)
    alone = examples(log, target, [one_day], period=period)

    assert rows_of(alone, "*") == rows_of(together, "*") != []


def test_published_scores_get_the_same_labels_as_training_examples(spark):
    dice = random.Random(5)
    log = events(spark, [row for group in range(100) for row in random_events(dice, group, at("08:00"), 60)])
    given = kernel_input(log, MARCH)
    # Some orders are refunded a day later, for more than they were worth.
    later = {"bought_at": F.col("bought_at") + F.lit(timedelta(days=1)), "bought_on": F.date_add("bought_on", 1)}
    refunds = given.purchases.where("value < 10").withColumns(later | {"value": F.lit(12.0)}).localCheckpoint()
    trained = examples(log, ["visitor", "churn", "customer"], MARCH[:3], refunds=refunds).localCheckpoint()

    for target in (Target.VISITOR, Target.CHURN, Target.CUSTOMER):
        own, columns = trained.where(F.col("target") == target.value), ["person_id", "day", "label"]
        cuts = with_owners(own.select("person_id", "day"), given.people, "UTC")
        if target is Target.CHURN:
            published = with_returns(cuts, log)
        else:
            labelled = with_labels(cuts, given.purchases, SPEC, target).localCheckpoint()
            published = with_revenue(labelled, given.purchases, refunds, SPEC.horizon_of(target))
            columns += ["label_known_on", "revenue"]
            assert {None, 0, 18, 30} <= {row[0] for row in rows_of(own.where("label"), "revenue")}

        assert rows_of(published, *columns) == rows_of(own, *columns)
        assert {row[0] for row in rows_of(own, "label")} == {True, False}
