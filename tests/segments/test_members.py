"""Conditions, and then who is chosen, for the night of 20 March."""

from intentcast.config.segments import Segments
from intentcast.segments.conditions import SegmentInputs, with_conditions
from intentcast.segments.members import choose
from tests.rows import at, day, event, events, rows_of

PERSON = """person_id string, owners array<string>, listed_devices array<string>, traits array<string>, seen_on date,
    attributes array<string>, probability_purchase double, percentile_purchase double"""
SESSION = "session_id string, visitor_id string, started_at timestamp, day date, intent double, purchased boolean"


def person(name, percentile=50, seen="03-20", attributes=(), devices=()):
    return name, [name, *devices], [name], [], day(seen), list(attributes), percentile / 1000, float(percentile)


def session(visitor, time, intent, purchased=False):
    return f"{visitor} {time}", visitor, at(time), at(time).date(), intent, purchased


def chosen(spark, people, sessions=(), bought=(), seen=(), listed=(), **settings):
    settings = Segments(**settings)
    segments = settings.resolved(["purchase"])
    known = SegmentInputs(
        day("03-20"),
        spark.createDataFrame(people, PERSON),
        {"purchase": spark.createDataFrame(sessions, SESSION)},
        {
            "purchase": spark.createDataFrame(
                [(who, at(time), at(time).date()) for who, time in bought],
                "owner string, bought_at timestamp, bought_on date",
            )
        },
        events(spark, seen),
        spark.createDataFrame(
            [(*row[:2], row[1], day(row[2])) for row in listed],
            "segment string, visitor_id string, person_id string, day date",
        ),
    )
    found = choose(with_conditions(known, segments, settings).localCheckpoint(), segments)
    members = rows_of(found.members(), "segment", "person_id")
    return {name: {who for segment, who in members if segment == name} for name in found.segments}, found.too_small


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
        ("mail", "mailed", "03-01"),
    ]
    people = [person(name, 95, devices=[f"{name} 2"]) for name in names]

    found, _ = chosen(
        spark, people, listed=listed, max_times=2, mail={"min_percentile": 0, "max_times": 1, "per_days": 20}
    )

    assert found["likely_buyers"] == {"one night", "long ago", "left alone", "mailed"}
    assert found["mail"] == {"one night", "long ago", "left alone"}
