"""Conditions, and then who is chosen, for the night of 20 March."""

import pyarrow as pa
from pyspark.sql import functions as F

from intentcast.config.segments import Segments
from intentcast.schemas import Target
from intentcast.segments.causes import unmatched, why_empty
from intentcast.segments.conditions import with_conditions
from intentcast.segments.facts import SegmentInputs
from intentcast.segments.members import choose
from tests.rows import MEANING, at, day, event, events, rows_of

NUMBERS = ("percentile", "probability", "expected_revenue", "churn_probability", "customer_probability")
NUMBERS += ("customer_expected_revenue", "past_revenue", "orders", "days_since_order", "basket_value")
PERSON = pa.schema(
    {"person_id": pa.string(), "seen_on": pa.date32()}
    | dict.fromkeys(("owners", "traits", "attributes"), pa.list_(pa.string()))
    | {f"{name}_purchase": pa.float64() for name in NUMBERS}
)
SESSION = "session_id string, visitor_id string, started_at timestamp, day date, intent double, purchased boolean"


def person(name, percentile=50, seen="03-20", attributes=(), devices=(), traits=(), **numbers):
    numbers |= {"percentile": percentile, "probability": percentile / 1000} if seen else {}
    known = {"person_id": name, "owners": [name, *devices], "seen_on": seen and day(seen)}
    return known | {"traits": traits, "attributes": attributes} | {f"{n}_purchase": v for n, v in numbers.items()}


def session(visitor, time, intent, purchased=False):
    return f"{visitor} {time}", visitor, at(time), at(time).date(), intent, purchased


def membership(spark, people, sessions=(), bought=(), seen=(), listed=(), id_rows=None, **settings):
    """A purchase is its owner and its time, which is also its id, and then any categories."""
    settings = Segments(**settings)
    segments = settings.resolved({"purchase": list(Target)}, lookback=28)
    purchases = spark.createDataFrame(
        [(who, at(time), at(time).date(), time, basket) for who, time, *basket in bought],
        "owner string, bought_at timestamp, bought_on date, purchase_id string, basket array<string>",
    )
    products = purchases.select("purchase_id", "basket", F.lit(None).cast("string").alias("category"))
    known = SegmentInputs(
        day("03-20"),
        28,
        people=spark.createDataFrame(pa.Table.from_pylist(people, PERSON)),
        mappings={"purchase": MEANING},
        sessions={"purchase": spark.createDataFrame(sessions, SESSION)},
        purchases={"purchase": purchases.drop("basket")},
        products={"purchase": products},
        events=events(spark, seen),
        ids={
            n: spark.createDataFrame(rows, "visitor_id string, user_id string") for n, rows in (id_rows or {}).items()
        },
        listed=spark.createDataFrame(
            [(segment, None if who.startswith("user:") else who, who, day(on)) for segment, who, on in listed],
            "segment string, visitor_id string, person_id string, day date",
        ),
    )
    return choose(with_conditions(known, segments, settings).localCheckpoint(), segments)


def names_in(found):
    members = rows_of(found.members(), "segment", "person_id")
    return {name: {who for segment, who in members if segment == name} for name in found.segments}


def chosen(spark, *rows, **settings):
    found = membership(spark, *rows, **settings)
    return names_in(found), found.too_small


def test_the_four_defaults_go_by_rank_and_history(spark):
    ranks = {"top": 90, "middle": 89.9, "bottom": 49.9, "top and close": 95, "bottom but close": 10}
    ranks |= {"close and bought": 99, "bought 13 days ago": 5, "bought 14 days ago": 95, "close too long ago": 60}
    close = [session(who, "03-18 10:00", 0.9) for who in ("top and close", "bottom but close", "close and bought")]
    others = [session("middle", "03-19 10:00", 0.01 + n / 1000) for n in range(57)]
    not_counted = [session("close too long ago", "03-17 10:00", 0.95), session("top", "03-19 10:00", 0.99, True)]
    bought = {
        "close and bought": "03-20 10:00",
        "bought 13 days ago": "03-07 10:00",
        "bought 14 days ago": "03-06 10:00",
    }

    found, _ = chosen(spark, [person(*one) for one in ranks.items()], close + others + not_counted, bought.items())

    assert found == {
        "likely_buyers": {"top", "top and close", "bought 14 days ago"},
        "came_close": {"top and close", "bottom but close"},
        "recent_buyers": {"close and bought", "bought 13 days ago"},
        "unlikely": {"bottom"},
    }


def test_each_kind_of_condition_and_that_its_values_are_never_sql(spark):
    quoted = "x' or 1=1 --"
    people = [
        person("ann", 70, "03-20", ["age=30", "region=North"], devices=["ann's laptop"]),
        person("bob", 40, "03-14", ["age=45.0", f"region={quoted}"]),
        person("cat", 80, "03-13", ["age=old"]),
    ]
    seen = [
        event("ann's laptop", "03-10 10:00", page="/shoes/7", category="Shoes"),
        event("bob", "03-10 10:00", "purchase", page="/50%_off", category="hats", basket=["hats", "shoes"]),
        event("cat", "03-10 10:00", "quote", page="/50xx_off"),
    ]
    expected = [
        ({"min_percentile": 40, "max_percentile": 80}, {"ann", "bob"}),
        ({"seen_within_days": 7}, {"ann", "bob"}),
        ({"not_seen_for_days": 7}, {"cat"}),
        ({"bought_within_days": 28, "not_bought_for_days": 10}, {"bob"}),
        ({"not_bought_for_days": 11}, {"ann", "cat"}),
        ({"pages": ["https://shop.example/Shoes/*"]}, {"ann"}),
        ({"pages": ["/50%_off", "/shoes", quoted]}, {"bob"}),
        ({"categories": ["shoes"]}, {"ann", "bob"}),
        ({"categories": ["shoes"], "min_percentile": 50}, {"ann"}),
        ({"events": ["quote", quoted]}, {"cat"}),
        ({"attributes": {"region": "north"}}, {"ann"}),
        ({"attributes": {"region": [quoted], "age": 45}}, {"bob"}),
        ({"attributes": {"age": {"min": 18, "max": 30}}}, {"ann"}),
    ]

    tables = {f"s{n}": table for n, (table, _) in enumerate(expected)}
    found, _ = chosen(spark, people, bought=[("bob", "03-10 10:00")], seen=seen, **tables)

    assert [(table, found[name]) for name, table in tables.items()] == expected


def test_conditions_on_money_activities_and_ids_reach_those_who_have_not_visited(spark):
    ann = {"expected_revenue": 9, "churn_probability": 0.2, "basket_value": 33.3 + 33.3 + 33.4 - 1e-13}
    bob = {"orders": 2, "past_revenue": 50, "days_since_order": 10, "customer_probability": 0.3}
    old = {"orders": 1, "past_revenue": 900, "days_since_order": 90, "customer_probability": 0.1}
    people = [
        person("ann", traits=["country=France", "device=mobile"], **ann),
        person("bob", devices=["bob 2"], traits=["device=desktop"], expected_revenue=2, churn_probability=0.9, **bob),
        person("old", seen=None, attributes=["tier=gold"], **old),
        person("listed", seen=None, devices=[" 7"], attributes=["tier=gold"]),
    ]
    seen = [
        *(event("ann", f"03-{on} 10:00", "cart", item="A1", item_name="Red Boot") for on in (17, 18, 20)),
        *(event(who, "03-20 09:00", page="/shoes/1", category="shoes") for who in ("ann", "bob 2")),
        event("bob", "03-20 09:01", "scroll", page="/shoes/1"),
        event("old", "02-01 10:00", "quote"),
    ]
    bought = [(device, "03-10 10:00", "hats", "Shoes") for device in ("bob", "bob 2")] + [
        ("bob", "01-10 10:00", "bags")
    ]
    shoes = {"categories": ["shoes"]}
    expected = [
        ({"min_basket_value": 100}, {"ann"}),
        ({"min_churn_probability": 0.9, "max_expected_revenue": 2}, {"bob"}),
        ({"max_customer_probability": 0.3}, {"bob", "old"}),
        ({"min_past_revenue": 51}, {"old"}),
        ({"max_past_revenue": 50}, {"ann", "bob"}),
        ({"max_orders": 0}, {"ann"}),
        ({"countries": ["france"], "devices": ["Mobile", "tablet"]}, {"ann"}),
        ({"not_bought_for_days": 5}, {"ann", "bob"}),
        ({"not_bought_for_days": 90}, {"ann", "old"}),
        ({"bought_within_days": 90}, {"bob"}),
        ({"not_seen_for_days": 28, "among": "buyers"}, {"old"}),
        ({"attributes": {"tier": "gold"}}, {"old", "listed"}),
        ({"attributes": {"tier": "gold"}, "max_orders": 0}, {"listed"}),
        ({"did": {"action": "cart", "items": ["red boot"], "within_days": 3, "min_times": 2}}, {"ann"}),
        ({"did": shoes, "did_not": {"action": "cart", "within_days": 3, "min_times": 3}}, {"ann", "bob"}),
        ({"did": shoes, "did_not": {"pages": ["/shoes/*"], "min_times": 2}}, {"ann", "bob"}),
        ({"did": shoes, "did_not": {"action": "buy", **shoes}}, {"ann"}),
        ({"did": [shoes, {"action": "buy", "min_times": 2}], "did_not": {"action": "buy", "min_times": 3}}, {"bob"}),
        ({"did_not": {"action": "buy", "categories": ["bags"], "within_days": 60}}, {"ann", "bob", "old"}),
        ({"did": {"events": ["quote"], "within_days": 48}}, {"old"}),
        ({"rank_by": "past_revenue"}, {"bob", "old"}),
        ({"rank_by": "expected_revenue", "max_size": 1}, {"ann"}),
        ({"rank_by": "days_since_order", "lowest_first": True, "max_size": 1}, {"bob"}),
        ({"max_orders": 5, "rank_by": "churn_probability", "lowest_first": True, "max_size": 2}, {"ann", "bob"}),
    ]
    tables = {f"s{n}": table for n, (table, _) in enumerate(expected)}
    tables |= {"known": {"ids": {"path": "a.csv"}}, "strangers": {"ids": {"path": "b.csv"}}}
    tables |= {"too_recent": {"did": {"events": ["quote"]}}, "never_both": {"min_orders": 2, "min_past_revenue": 51}}
    tables |= {"unranked": {"min_orders": 1, "rank_by": "customer_expected_revenue", "max_size": 1}}
    ids = {"known": [("bob 2", None), (None, "7"), ("7", None)], "strangers": [(None, "bob")]}
    known = {"bought": bought, "seen": seen, "id_rows": ids}

    found = membership(spark, people, **known, **tables)

    members = names_in(found)
    assert [(table, members[f"s{n}"]) for n, (table, _) in enumerate(expected)] == expected
    assert members["known"] == {"bob", "listed"}
    assert why_empty(found, ["too_recent", "never_both"]) == {
        "too_recent": "Nobody meets did under [segments.too_recent].",
        "never_both": "Nobody meets all of min_past_revenue, min_orders under [segments.never_both] together.",
    }
    assert [text.split("]")[0] for text in unmatched(found)] == [
        *(f"did_not under [segments.s{n}" for n in (14, 15, 17, 18)),
        "None of the ids under [segments.strangers",
        "Nobody has the customer_expected_revenue that rank_by under [segments.unranked",
    ]


def test_whoever_a_cap_cuts_from_one_segment_falls_to_the_next_in_priority(spark):
    found, too_small = chosen(
        spark,
        [person(f"p{n}", n) for n in (10, 20, 30, 40, 50)] + [person("twin", 40)],
        bought=[("p50", "03-19 10:00")],
        post={"min_percentile": 0, "priority": 3, "exclude": ["recent_buyers"]},
        call={"min_percentile": 20, "priority": 2, "max_size": 1, "exclude": ["recent_buyers"]},
        visit={"min_percentile": 40, "priority": 1, "min_size": 4},
        unlikely={"max_size": 2},
        recent_buyers={"enabled": False},
    )

    assert found["call"] in ({"p40"}, {"twin"})
    assert found["post"] == {"p10", "p20", "p30", "p40", "twin"} - found["call"]
    assert (found["visit"], too_small) == (set(), {"visit": 3})
    assert found["unlikely"] == {"p10", "p20"}
    assert "recent_buyers" not in found


def test_the_sites_cap_counts_nights_in_any_campaign_and_a_segments_cap_only_its_own(spark):
    names = ("twice", "one night", "long ago", "left alone", "mailed")
    listed = [
        *[("likely_buyers", "twice", "03-19"), ("came_close", "twice 2", "03-14")],
        *[("likely_buyers", "one night", "03-19"), ("came_close", "one night 2", "03-19")],
        *[("likely_buyers", "long ago", "03-19"), ("likely_buyers", "long ago", "03-13")],
        *[("unlikely", "left alone", "03-19"), ("unlikely", "left alone", "03-18")],
        *[("mail", "mailed", "03-01"), ("post", "user:written to", "03-19")],
    ]
    people = [person(name, 95, devices=[f"{name} 2"]) for name in names]
    people += [
        person(f"user:{u}", seen=None, devices=[f" {u}"], orders=1, days_since_order=99) for u in ("written to", "new")
    ]
    own = {"mail": {"min_percentile": 0, "max_times": 1, "per_days": 20}, "post": {"min_orders": 1, "max_times": 1}}

    found, _ = chosen(spark, people, listed=listed, max_times=2, **own)

    assert found["likely_buyers"] == {"one night", "long ago", "left alone", "mailed"}
    assert found["mail"] == {"one night", "long ago", "left alone"}
    assert found["post"] == {"user:new"}
