import shutil
from hashlib import sha256

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from intentcast.errors import UserError
from intentcast.features.attribute_store import ingest_attributes
from intentcast.privacy.identify import already_forgotten
from intentcast.steps.features import features
from intentcast.steps.forget import forget
from tests.shop import contents, traces


def forgotten(shop, **options):
    with shop.run() as run:
        return forget(run, **options).rows


@pytest.mark.slow
def test_a_person_goes_from_every_table_and_export_and_a_rebuild_does_not_bring_them_back(shop, capsys):
    (shop.folder / "customers.csv").write_text(
        "user_id,email,consent,tier\nann-user,ann@example.com,1,gold\nbob,bob@example.com,1,gold"
    )
    shop.set(customers={"path": "customers.csv", "attributes": ["tier"]})
    shop.set(outcomes={"cart": {"events": ["cart"]}}, export={"nightly": True})
    shop.set(segments={"control_percent": 0, "all": {"min_percentile": 0}})
    shop.set(nightly={"max_unreadable_percent": 50, "min_size_percent": 0})
    hers = {"ann-phone": ["09:00,view,/ann-page", "09:01,view,/,ann-user", "09:01,view,/,ann-user", "09:02,cart"]}
    family = ["08:00,view,/,bob", "12:00,view,/ann-page,ann-user", "13:00,view,/ann-page"]
    shop.deliver("03-01", "ann-phone,never,view,/,", **hers, family=family, bob=["10:00,purchase,/,bob"], cat=["10:00"])
    shop.deliver("03-02", **{"ann-laptop": ["09:00,view,/,ann-user"]}, cat=["10:00"])
    shop.deliver("03-03", **{"ann-tablet": ["09:00", "09:01,view,/,ann-user"]}, cat=["10:00"])
    shop.night("03-01")
    shop.night("03-02")
    with shop.run() as run:
        features(run)
    signs = ("ann-", sha256(b"ann@example.com").hexdigest())
    places = {path.split("/")[0] for path in traces(shop.warehouse, *signs)}
    assert places >= {"events", "rejected", "_waiting", "logins", "sessions", "session_examples", "segments"}
    assert places >= {"visitor_scores", "session_scores", "visitor_scores_cart", "_entries", "_exported", "exports"}
    assert "_attributes" in places
    before = contents(shop.warehouse)

    with pytest.raises(UserError, match="Several people have logged in"):
        forgotten(shop, visitors=["family"])
    would = forgotten(shop, emails=["Ann@Example.com"], dry_run=True)
    assert {name.split("/")[0] for name, _ in before.items() - contents(shop.warehouse).items()} <= {"_lease", "runs"}
    assert forgotten(shop, visitors=["ann-laptop"]) == would

    assert traces(shop.warehouse, *signs) == ["_removals.json"]
    assert f"google/all: {signs[1]}" in capsys.readouterr().out
    assert shop.table("events", "visitor_id", "user_id", on="03-01") == [
        ("bob", "bob"),
        ("cat", None),
        ("family", "bob"),
    ]
    assert set(shop.table("rejected", "reason", "raw")) == {("forgotten", "{}")}
    assert sha256(b"bob@example.com").hexdigest() in (shop.warehouse / "exports/2025-03-02/google/all.csv").read_text()

    shop.deliver("03-04", **hers, **{"ann-new": ["09:00", "09:01,view,/,ann-user"]}, cat=["10:00"])
    record = shop.sessionize()
    erased = shop.built()
    shop.sessionize(rebuild=True)
    assert record.rows_rejected == {"forgotten": 8}
    assert shop.built() == erased
    with (shop.folder / "customers.csv").open("a") as customers:
        customers.write("\ncat,,,new")
    with shop.run() as run:
        ingest_attributes(run, [])
    assert shop.table("_attributes", "user_id") == [("bob",), ("cat",)]
    assert traces(shop.warehouse, *signs) == ["_removals.json"]


def test_an_id_that_is_no_one_persons_erases_nothing(shop):
    shop.deliver("03-01", **{f"v{n}": ["10:00,view,/,tester"] for n in range(101)})
    shop.sessionize()

    with pytest.raises(UserError, match="more than 100 devices"):
        forgotten(shop, users=["tester"])
    with pytest.raises(UserError, match="empty"):
        forgotten(shop, visitors=[" "])
    with pytest.raises(UserError, match="--user, --visitor or --email"):
        forgotten(shop)
    with pytest.raises(UserError, match="Nothing in the warehouse matches"):
        forgotten(shop, users=["v1"])
    assert not (shop.warehouse / "_forgotten.json").exists()
    assert forgotten(shop, visitors=["v1"]) == {"events": 1}
    assert forgotten(shop, visitors=["v1"]) == {}

    (shop.folder / "customers.csv").write_text("user_id\ncustomer")
    (shop.folder / "fair.csv").write_text("user_id\nlisted")
    paused = {name: {"ids": f"{name}.csv", "enabled": False} for name in ("gone", "fair")}
    shop.set(customers={"path": "customers.csv"}, segments=paused)
    with pytest.raises(UserError, match="Nothing in the warehouse matches"):
        forgotten(shop, visitors=["customer"], users=["v2"])
    assert [forgotten(shop, users=[user]) for user in ("customer", "listed")] == [{}, {}]
    with shop.run() as run:
        assert already_forgotten(run).knows(["customer", "listed"], [])

    shop.set(logs={"columns": {"visitor": "user", "time": "time"}})
    with pytest.raises(UserError, match="forgotten would come back"):
        shop.sessionize(rebuild=True)


def test_a_guests_order_leads_both_ways_and_an_id_that_was_stored_as_a_float_is_found(shop):
    lines = [
        "visitor,time,event,user,order_id,value",
        "guest-1,2025-03-01T10:05,purchase,,O77,20",
        "stranger,2025-03-01T10:05,purchase,,O77,99",
        "guest-2,2025-03-01T11:00,view,,,",
        "guest-2,2025-03-01T11:05,purchase,,O88,30",
        "float-3,2025-03-01T12:00,view,,,",
        "float-3,2025-03-01T12:01,view,4711,,",
    ]
    (shop.logs / "log.csv").write_text("\n".join(lines))
    orders = ["order_id,user_id,time,value", "O77,buyer-1,2025-03-01T10:05,20", "O88,buyer-2,2025-03-01T11:05,30"]
    (shop.folder / "orders.csv").write_text("\n".join(orders))
    shop.set(logs={"columns": {name: name for name in lines[0].split(",")}}, orders={"path": "orders.csv"})
    shop.sessionize()
    for name in ("events", "logins"):
        shutil.rmtree(shop.warehouse / name / "_delta_log")
        for path in (shop.warehouse / name).rglob("*.parquet"):
            table = pq.ParquetFile(path).read()
            users = [{"4711": "4711.0"}.get(user, user) for user in table["user_id"].to_pylist()]
            place = table.schema.get_field_index("user_id")
            pq.write_table(table.set_column(place, "user_id", pa.array(users, pa.string())), path)
            path.with_name(f".{path.name}.crc").unlink(missing_ok=True)

    assert forgotten(shop, visitors=["guest-1"], users=["buyer-2", "4711"]) == {"events": 7}

    assert shop.table("events", "visitor_id") == [("stranger",)]
    assert traces(shop.warehouse, "guest-", "buyer-", "float-", "4711.0", "O88") == []
    (shop.warehouse / "_forgotten.json").unlink()
    with pytest.raises(UserError, match="would come back"):
        shop.sessionize(rebuild=True)
