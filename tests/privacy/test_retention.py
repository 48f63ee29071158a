import shutil

import pytest

from intentcast.errors import UserError
from intentcast.steps.export import export
from intentcast.steps.forget import forget
from tests.shop import Shop, traces
from tests.steps.orders import deliver, with_orders


def days(shop, *names):
    return {name: sorted(path.name[-10:] for path in (shop.warehouse / name).glob("day=2025*")) for name in names}


@pytest.mark.slow
def test_old_days_go_only_if_asked_and_stay_gone_and_people_keep_their_name(shop):
    short = {"came_close_days": 1, "recent_buyer_days": 1}
    shop.set(features={"lookback_days": 2, "horizon_days": 1}, segments=short, nightly={"max_unreadable_percent": 50})
    shop.deliver("03-01", "gone,never,view,/,", phone=["09:00,view,/,ann"], gone=["09:00,view,/,old", "09:01,purchase"])
    for on in ("03-02", "03-03", "03-04"):
        shop.deliver(on, laptop=["09:00,view,/,ann"], cat=["10:00"])
    header = "visitor,time,event,page,user,consent"
    shop.set(logs={"columns": {name: name for name in header.split(",")}})
    for log in shop.logs.iterdir():
        log.write_text("\n".join([header, *(f"{line}," for line in log.read_text().splitlines()[1:])]))
    (shop.logs / "refusal.csv").write_text(f"{header}\nphone,2025-03-01T09:30,view,/,,no")
    (shop.folder / "customers.csv").write_text("user_id,tier,email,consent\nann,gold,ann@example.com,yes")
    shop.set(customers={"path": "customers.csv", "attributes": ["tier"]}, export={"segments": ["all"]})
    shop.set(segments={"control_percent": 0, "all": {"min_percentile": 0}})
    # The customer table counts from the last day of logs that has arrived with it.
    later = [log.rename(shop.folder / log.name) for log in sorted(shop.logs.glob("03-*"))[1:]]
    shop.night("03-01")
    for log in later:
        log.rename(shop.logs / log.name)
    shop.night("03-04")
    assert len(days(shop, "events")["events"]) == 4

    shop.set(warehouse={"keep_days": 3})
    shop.night("03-04")

    kept = ["2025-03-02", "2025-03-03", "2025-03-04"]
    expected = {"events": kept, "sessions": kept, "segments": kept[2:], "visitor_scores": kept[2:], "_entries": []}
    assert days(shop, *expected) == expected
    assert shop.table("_attributes") == [("ann", "tier", "gold", "1970-01-01")]
    assert [path.name for path in (shop.warehouse / "reports").iterdir()] == ["2025-03-04.html"]
    with pytest.raises(UserError, match="dropped by keep_days"):
        shop.night("03-01")

    (shop.logs / "late.csv").write_text(f"{header}\nlate,2025-03-01T09:00,view,/,,")
    for rebuild in (False, True):
        shop.sessionize(rebuild=rebuild)
        assert days(shop, "events", "_waiting") == {"events": kept, "_waiting": []}
        assert shop.table("rejected") == []
        assert set(shop.table("logins", "visitor_id")) == {("phone",), ("laptop",)}
    shop.night("03-04")
    assert ("laptop", "phone") in shop.table("visitor_scores", "visitor_id", "person_id")

    with shop.run() as run:
        assert export(run, to=["google"]).files[0].left_out["refused consent"] == 1
        forget(run, users=["ann"])
    assert traces(shop.warehouse, "laptop", "'phone", "'ann'") == []

    del shop.settings["warehouse"]["keep_days"]
    shop.set()
    shop.sessionize(rebuild=True)
    assert len(days(shop, "events")["events"]) == 4


def test_a_customer_who_no_longer_visits_keeps_their_person_and_their_refusal(shop):
    shop.set(
        orders={"path": "orders.csv"},
        warehouse={"keep_days": 4},
        features={"lookback_days": 1, "horizon_days": 1},
        predictions={"targets": ["customer"]},
        segments={"recent_buyer_days": 1},
        logs={"columns": {name: name for name in ("visitor", "time", "event", "page", "user", "consent")}},
    )
    rows = ["phone,2025-03-01T09:00,view,/,ann,no", "laptop,2025-03-01T08:00,view,/,ann,yes"]
    rows += ["laptop,2025-03-02T08:00,view,/,,yes", "gone,2025-03-01T09:00,view,/,old,yes"]
    rows += [f"cat,2025-03-0{n}T10:00,view,/,," for n in range(1, 6)]
    (shop.logs / "all.csv").write_text("\n".join(["visitor,time,event,page,user,consent", *rows]))
    (shop.folder / "orders.csv").write_text("order_id,user_id,time,value\nA,ann,2025-03-03T12:00,50")

    for _ in range(2):
        shop.night("03-05", accept=True)

        assert shop.table("customer_scores", "person_id", "user_id") == [("laptop", "ann")]
        assert shop.table("logins", "visitor_id") == [("laptop",), ("phone",)]
        assert ("phone", False) in shop.table("_consent", "visitor_id", "consent")


def test_an_order_of_a_dropped_day_is_not_bought_again_and_can_still_be_forgotten(shop, tmp_path):
    with_orders(shop).set(
        warehouse={"keep_days": 3},
        features={"lookback_days": 2, "horizon_days": 1},
        segments={"came_close_days": 1, "recent_buyer_days": 1},
    )
    deliver(shop, "03-01", *(f"{name},10:00,purchase,/,,{name}-1,20" for name in ("reloads", "returns", "gone")))
    deliver(shop, "03-02", "reloads,10:00,purchase,/,,reloads-1,20")
    deliver(shop, "03-03", "cat,10:00")
    deliver(shop, "03-04", "returns,10:00", "new,10:00,purchase,/,,new-1,5")
    shop.night("03-04")
    assert shop.table("purchases", "order_id") == [("new-1",)]
    assert traces(shop.warehouse, "gone-1") == []

    deliver(shop, "03-05", "returns,10:00,purchase,/,,returns-1,20")
    shop.sessionize()
    assert shop.table("purchases", "order_id") == [("new-1",)]

    corrected = Shop(tmp_path / "corrected")
    shutil.copytree(shop.folder, corrected.folder, dirs_exist_ok=True)
    corrected.settings = shop.settings
    corrected.set(warehouse={"keep_days": 30})
    deliver(corrected, "03-01", "returns,10:00")
    corrected.sessionize(rebuild=True)
    assert ("returns-1", "2025-03-05") in corrected.table("purchases", "order_id", "day")

    with shop.run() as run:
        forget(run, visitors=["returns", "new"])
    assert traces(shop.warehouse, "returns-1", "new-1") == []
