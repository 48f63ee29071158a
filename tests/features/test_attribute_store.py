import os
from itertools import count

import pyarrow as pa

from intentcast.features.attribute_store import ingest_attributes, model_attributes
from intentcast.features.attributes import with_attributes
from intentcast.storage.declaration import Dataset, Input
from intentcast.storage.tables import ATTRIBUTES
from tests.rows import at, day, rows_of
from tests.shop import traces

DAYS = [day(f"03-0{n}") for n in range(1, 5)]
READER = Dataset(name="reader", inputs=lambda site: [Input(ATTRIBUTES, None, 0)])
_clock = count(1_750_000_000)


def deliver(shop, text, attributes):
    (shop.folder / "customers.csv").write_text(text)
    os.utime(shop.folder / "customers.csv", (next(_clock),) * 2)
    shop.set(customers={"path": "customers.csv", "attributes": attributes})


def seen(shop, until, *cuts):
    """Each user's attributes at each cut, which is the end of a day unless it has a time."""
    times = [at(cut if " " in cut else f"{cut} 23:59:59.999999") for cut in cuts]
    rows = [{"linked_user": user, "cut": time} for user in ("ann", "bob") for time in times]
    with shop.run() as run, run.transaction() as transaction:
        customers = model_attributes(run, transaction, day(until))
        found = with_attributes(run.spark.createDataFrame(pa.Table.from_pylist(rows)), customers, "UTC")
        found = rows_of(found, "linked_user", "cut", "attributes")
    return {user: [" ".join(row[2]) for row in found if row[0] == user] for user in ("ann", "bob")}


def stale_after_ingesting(shop):
    """The days of March whose examples the delivery makes stale, and the warnings."""
    with shop.run() as run:
        ingest_attributes(run, DAYS[:2])
        with run.transaction() as transaction, transaction.rebuilding(READER, run.site, DAYS[:2], stored=DAYS) as stale:
            return [one.day for one in stale], run.record.warnings


def test_an_example_sees_only_the_deliveries_before_its_cut_and_training_sees_what_the_night_saw(shop):
    deliver(shop, "user_id,tier,note\nann,lead,a\nbob,lead,b", ["tier"])
    first_night = seen(shop, "03-02", "03-02")
    _, warnings = stale_after_ingesting(shop)

    deliver(shop, "user_id,tier,note\nann,buyer,a\nbob,lead,b\ncat,lead,c", ["tier"])
    assert seen(shop, "03-03", "03-03") == {"ann": ["tier=buyer"], "bob": ["tier=lead"]}
    assert shop.table("_attributes", "user_id", "value", on="03-03") == [("ann", "buyer"), ("cat", "lead")]
    assert stale_after_ingesting(shop)[0] == []

    deliver(shop, "user_id,tier,note\nann,buyer,ann@example.com", ["tier", "note"])
    assert seen(shop, "03-04", "03-01", "03-02", "03-03 12:00", "03-03", "03-04") == {
        "ann": ["", "tier=lead", "tier=lead", "tier=buyer", "note=(email) tier=buyer"],
        "bob": ["", "tier=lead", "tier=lead", "tier=lead", ""],
    }
    assert first_night == {"ann": ["tier=lead"], "bob": ["tier=lead"]}
    assert "no valid_from, so tier can be used only from 2025-03-02" in warnings[0]
    assert traces(shop.warehouse, "@example.com") == []


def test_a_dated_table_makes_days_stale_only_from_the_row_that_changed(shop):
    deliver(shop, "user_id,tier,note,valid_from\nann,lead,a,2025-02-01", ["tier", "note"])
    assert stale_after_ingesting(shop) == ([1, 2], [])

    deliver(shop, "user_id,tier,note,valid_from\nann,lead,a,2025-02-01\nann,buyer,a,2025-03-02", ["tier"])
    assert stale_after_ingesting(shop) == ([2], [])
    assert seen(shop, "03-02", "03-01", "03-02")["ann"] == ["tier=lead", "tier=buyer"]

    shop.set(customers={"attributes": ["note"]})
    assert seen(shop, "03-02", "03-02")["ann"] == ["note=a"]


def test_neither_a_backfill_nor_a_published_night_sees_a_newer_table(shop):
    for on in ("03-01", "03-02"):
        shop.deliver(on, phone=["10:00,view,/,ann", "10:05,purchase"])
    deliver(shop, "user_id,tier\nann,lead", ["tier"])
    shop.ingest("03-01")
    assert seen(shop, "03-01", "03-01")["ann"] == [""]
    shop.night("03-02")

    deliver(shop, "user_id,tier\nann,buyer", ["tier"])

    assert seen(shop, "03-02", "03-02")["ann"] == ["tier=lead"]
    assert seen(shop, "03-03", "03-03")["ann"] == ["tier=buyer"]
