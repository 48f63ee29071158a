import pytest

from intentcast.errors import UserError
from intentcast.registry.access import registry_of
from intentcast.schemas import Target
from intentcast.steps.first_run import first_run
from intentcast.steps.preview import preview
from tests.shop import contents


def test_each_outcome_has_its_own_labels_models_and_segments_and_a_preview_agrees_with_the_night(shop):
    shop.set(outcomes={"quote": {"events": ["quote"]}}, orders={"path": "orders.csv"})
    shop.set(segments={"sell": {"outcome": "quote", "bought_within_days": 7, "exclude": ["recent_buyers"]}})
    (shop.folder / "orders.csv").write_text("visitor_id,time\ndan,2025-03-01T12:00\n")
    people = {"ann": ["10:00", "10:05,quote"], "bob": ["10:00", "10:05,quote", "10:09,purchase"], "dan": ["10:00"]}
    shop.deliver("03-01", **people, **{f"v{n}": [f"10:{m:02}" for m in range(n + 1)] for n in range(20)})

    with shop.run() as run:
        first_run(run)

    members = shop.table("segments", "segment", "outcome", "person_id")
    assert [row for row in members if row[0].endswith(("recent_buyers", "sell"))] == [
        ("quote_recent_buyers", "quote", "ann"),
        ("quote_recent_buyers", "quote", "bob"),
        ("recent_buyers", "purchase", "bob"),
        ("recent_buyers", "purchase", "dan"),
        ("sell", "quote", "ann"),
    ]
    for table, buyers in (("session_examples", ["bob"]), ("session_examples_quote", ["ann", "bob"])):
        assert [who for who, label in shop.table(table, "person_id", "label") if label] == buyers
    assert len(shop.table("visitor_scores_quote")) == len(shop.table("visitor_scores")) == 23
    assert registry_of(run.of("quote")).name(Target.VISITOR) == "intentcast-quote-visitor"
    assert run.record.model_versions == dict.fromkeys(["visitor", "session", "visitor_quote", "session_quote"], 1)
    assert run.record.rows_read == len(shop.table("events"))

    before = contents(shop.warehouse)
    with shop.run() as run:
        previewed = preview(run)
    sizes, overlaps = previewed.sizes, previewed.overlaps
    assert {name: size.people for name, size in sizes.items()} == {
        n: sum(row[0] == n for row in members) for n in sizes
    }
    assert overlaps["sell", "quote_recent_buyers"] == 1
    assert {name.split("/")[0] for name, _ in contents(shop.warehouse).items() - before.items()} == {"runs", "_lease"}

    shop.set(outcomes={"quote": {"events": ["qoute"]}})
    with pytest.raises(UserError, match=r"(?s)qoute.*quote \(2\).*\[outcomes.quote\]"), shop.run() as run:
        first_run(run)
