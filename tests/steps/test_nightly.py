import pytest

from intentcast.errors import TooLittleData, UserError
from intentcast.steps.first_run import first_run
from intentcast.steps.train import train
from tests.rows import day
from tests.shop import contents, intentcast

PUBLISHED = ("session_scores", "visitor_scores", "segments")


def crowd(size):
    return {f"v{n}": [f"10:{minute:02}" for minute in range(n % 10 + 1)] for n in range(size)}


def test_a_young_shop_gets_segments_from_the_rule_and_can_rerun_any_night(shop):
    shop.deliver("03-01", **crowd(30), phone=["09:00,view,/,ann"])
    shop.deliver("03-02", **crowd(30), laptop=["09:00,view,/,ann", "09:05,purchase"], till=["09:00,purchase"])
    with shop.run() as run:
        first_run(run)

    assert set(shop.table("segments", "model")) == {("unfitted rule",)}
    assert any("Not enough buyers to train the visitor model" in warning for warning in run.record.warnings)
    members = shop.table("segments", "segment", "visitor_id", "person_id")
    assert {row[1:] for row in members if row[0] == "recent_buyers"} == {
        ("laptop", "phone"),
        ("phone", "phone"),
        ("till", "till"),
    }
    assert {row[1] for row in members if row[0] == "likely_buyers"} == {"v9", "v19", "v29"}
    assert [row for row in shop.table("session_scores", "visitor_id", "intent") if row[1] is None] == [("till", None)]
    with pytest.raises(TooLittleData, match="0 found, 100 needed"), shop.run() as run:
        train(run)

    published = {name: shop.table(name, on="03-02") for name in PUBLISHED}
    shop.deliver("03-03", **crowd(30), phone=["09:00,purchase"], v3_phone=["09:00,view,/,ann"])
    shop.night("03-03")
    before, sessions = contents(shop.warehouse), shop.table("sessions")
    shop.night("03-02")

    after = contents(shop.warehouse)
    assert {name: shop.table(name, on="03-02") for name in PUBLISHED} == published
    assert shop.table("sessions") == sessions
    assert all(after[name] == before[name] for name in before if "day=2025-03-03" in name)


def test_a_backfill_publishes_each_day_and_a_rerun_drops_rows_that_no_longer_belong(shop):
    shop.deliver("03-01", **crowd(10), ann=["10:00,purchase"])
    shop.deliver("03-03", **crowd(10), bob=["10:00,purchase"])
    with pytest.raises(UserError, match=r"(?s)2025-03-02 looks broken.*no events.*--accept"):
        shop.night("03-03", first=day("03-01"))
    assert set(shop.table("segments", "day")) == {("2025-03-01",)}

    record = shop.night("03-03", first=day("03-02"), accept=True)
    assert {row[0] for row in shop.table("segments", "day")} == {"2025-03-01", "2025-03-02", "2025-03-03"}
    assert shop.table("session_scores", on="03-02") == []
    assert "Missing or incomplete in the look-back: 2025-03-02" in record.warnings[-1]

    shop.deliver("03-01", **crowd(10))
    shop.deliver("03-03", **crowd(10))
    shop.night("03-03")
    assert set(shop.table("segments", "segment", on="03-03")) == {("likely_buyers",), ("came_close",), ("unlikely",)}


def test_a_broken_feed_stops_the_night_and_leaves_only_its_record(shop):
    shop.deliver("03-01", **crowd(10))
    shop.ingest("03-01")
    before = shop.built()
    shop.deliver("03-02", *["v1,yesterday,view,/,"] * 5, **crowd(10))

    done = intentcast("nightly", "--day", "2025-03-02", cwd=shop.folder)

    assert done.returncode == 2
    assert "8.3% of the rows are unreadable" in done.stderr
    assert "line 6 of 03-02.csv is bad_time" in done.stderr
    assert shop.built() == before
    assert not any((shop.warehouse / name).exists() for name in PUBLISHED)
    assert shop.table("runs", "state") == [("stopped",), ("succeeded",)]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["view", "view", "checkout"], r"no purchases.*view \(2\), checkout \(1\).*\[outcome\]"),
        (["pv", "pv", "purchase"], r"no page views.*pv \(2\), purchase \(1\).*\[events\]"),
    ],
)
def test_logs_without_a_purchase_or_a_page_view_are_sessionized_but_not_trained_on(shop, names, message):
    shop.deliver("03-01", ann=[f"10:0{n},{name}" for n, name in enumerate(names)])

    for step in (first_run, train):
        with pytest.raises(UserError, match=f"(?s){message}"), shop.run() as run:
            step(run)

    assert shop.sessions("03-01") == [("ann", "10:00", "10:02", 3)]
