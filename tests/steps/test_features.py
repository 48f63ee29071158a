import pytest

from intentcast.config.recipe import Recipe
from intentcast.ingest.usable_days import usable_days
from intentcast.schemas import MEMORY_NUMBERS, Target
from intentcast.steps.features import build_examples, features
from intentcast.steps.train import train
from intentcast.storage.tables import EXAMPLE_COLUMNS
from intentcast.training.setup import set_up_experiment
from tests.shop import contents


def test_a_late_purchase_relabels_the_days_before_it_and_no_others(shop):
    shop.set(features={"horizon_days": 1})
    for n in range(1, 5):
        carts = ["10:01,cart"] if n != 3 else []
        shop.deliver(
            f"03-0{n}", **{f"v{m}": ["10:00", *carts] for m in range(20)}, ann=["11:00"], bob=["11:00,purchase"]
        )
    shop.sessionize()
    with shop.run() as run:
        train(run, [Target.VISITOR], "rule")
    before = contents(shop.warehouse / "visitor_examples")
    assert "no cart events, so the tag may have been off: 2025-03-03." in run.record.warnings[0]

    # It comes too late for its night, and waits until examples are built.
    shop.deliver("03-04", name="late.csv", ann=["12:00,purchase"])
    assert "were left out: 1 on 2025-03-04" in shop.ingest("03-09").warnings[-1]
    with shop.run() as run:
        features(run)

    labels = [row[1:] for row in shop.table("visitor_examples", "person_id", "day", "label") if row[0] == "ann"]
    after = contents(shop.warehouse / "visitor_examples")
    assert labels == [("2025-03-01", False), ("2025-03-02", False), ("2025-03-03", True)]
    assert {name.split("/")[0] for name in after if name not in before} == {"day=2025-03-03", "_delta_log"}


def test_a_large_day_stores_a_sample_of_the_very_same_examples_and_is_tested_on_all(shop):
    for n in range(1, 6):
        lookers = {f"v{n}.{m}": ["10:00", "10:01"] for m in range(200)}
        owners = {f"{device}{m}": [f"11:00,view,/,u{m}"] for m in range(n - 1, 30, 5) for device in "pq"}
        buyers = {f"v{n - 1}.{m}": ["12:00", "12:05,purchase"] for m in range(2)}
        shop.deliver(f"03-0{n}", **lookers, **owners, **buyers, other=["13:00,purchase,/,u0"])
    shop.sessionize()

    def stored_and_tested(target, **settings):
        shop.set(features={"horizon_days": 1} | settings, gate={"visitor_test_days": 2, "session_test_days": 2})
        with shop.run() as run:
            build_examples(run, [target])
            with run.transaction() as transaction:
                tested = set_up_experiment(run, transaction, target, Recipe(), usable_days(run)).test.count()
        columns = ("person_id", "cut", "label", "events", "devices", "weight")
        return {row[:-1]: row[-1] for row in shop.table(f"{target}_examples", *columns)}, tested

    for target in (Target.VISITOR, Target.SESSION):
        everything, all_tested = stored_and_tested(target, idle_share=1, sample_above=1000)
        sample, tested = stored_and_tested(target, idle_share=0.5, sample_above=200)

        assert set(everything.values()) == {1}
        assert {row for row in everything if row[2]} < set(sample) < set(everything)
        assert len(sample) < 0.65 * len(everything)
        assert sum(sample.values()) == pytest.approx(len(everything), rel=0.2)
        assert tested == all_tested > 0


@pytest.mark.slow
@pytest.mark.parametrize("dated", [False, True])
def test_new_days_rebuild_only_their_own_examples_with_keep_days_and_a_new_customer_file(shop, dated):
    def deliver(*days):
        for n in days:
            crowd = {f"v{m}": ["10:00", "10:01,cart"] for m in range(n, n + 5)}
            shop.deliver(f"03-{n:02}", **crowd, **{f"d{n}": ["11:00,view,/,ann", "11:05,purchase"]})
        rows = [f"ann,tier {n},2025-03-{n:02}" for n in range(1, days[-1] + 1)] if dated else [f"ann,tier {days[-1]}"]
        (shop.folder / "customers.csv").write_text("\n".join(["user_id,tier" + ",valid_from" * dated, *rows]))
        shop.night(f"03-{days[-1]:02}")

    def build():
        with shop.run() as run:
            return {table: [one.day for one in days] for table, days in features(run).built.items()}

    shop.set(features={"lookback_days": 2, "horizon_days": 1}, segments={"came_close_days": 1, "recent_buyer_days": 1})
    shop.set(warehouse={"keep_days": 8}, customers={"path": "customers.csv", "attributes": ["tier"]})
    deliver(*range(1, 10))
    assert build() == {"visitor_examples": [3, 4, 5, 6, 7, 8], "session_examples": [3, 4, 5, 6, 7, 8, 9]}

    deliver(10, 11)
    # A session of the last two days may have run on, or timed out, in the new ones.
    assert build() == {"visitor_examples": [9, 10], "session_examples": [8, 9, 10, 11]}
    assert build() == {"visitor_examples": [], "session_examples": []}

    def stored(names):
        return [shop.table(f"{target}_examples", *names) for target in (Target.VISITOR, Target.SESSION)]

    def orders_of_ann():
        return {n: max(shop.table("visitor_examples", "orders", on=f"03-{n:02}"))[0] for n in (8, 10)}

    # The long memory is all that reaches into the days which have been dropped since.
    others = [name for name in ("day", *EXAMPLE_COLUMNS.names) if name not in MEMORY_NUMBERS]
    incremental, remembered = stored(others), orders_of_ann()
    (shop.warehouse / "_state.json").unlink()
    assert build()["visitor_examples"] == [5, 6, 7, 8, 9, 10]
    assert stored(others) == incremental
    assert (remembered, orders_of_ann()) == ({8: 7, 10: 7}, {8: 5, 10: 7})


def test_a_late_order_and_its_refund_reach_the_memory_of_every_later_day_and_the_revenue_of_the_earlier(shop):
    shop.set(features={"lookback_days": 1, "horizon_days": 1}, predictions={"targets": ["visitor"]})
    shop.set(orders={"path": "orders.csv"})
    orders = ["order_id,visitor_id,time,value", "A,ann,2025-03-01T10:30:00Z,10"]

    def built(*lines):
        (shop.folder / "orders.csv").write_text("\n".join([*orders, *lines]))
        shop.sessionize()
        with shop.run() as run:
            days = [one.day for one in features(run).built["visitor_examples"]]
        return days, [row[1:] for row in shop.table("visitor_examples", "day", "past_revenue", "revenue")]

    for n in range(1, 7):
        shop.deliver(f"03-0{n}", ann=["10:00"])

    assert built() == ([1, 2, 3, 4, 5], [(10, 0)] * 5)
    assert built("B,ann,2025-03-03T10:30:00Z,50", "B,ann,2025-03-04T10:30:00Z,-20") == (
        [2, 3, 4, 5],
        [(10, 0), (10, 50), (60, 0), (40, 0), (40, 0)],
    )
