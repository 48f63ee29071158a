"""The migration's own rules. tests/test_upgrade.py runs it on a warehouse that the first release wrote."""

import json
import shutil

import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from intentcast.errors import UserError


def identity(shop):
    return json.loads((shop.warehouse / "_warehouse.json").read_text())


def make_format_1(shop):
    """Take away what format 2 added, and store the user ids as pandas spells them."""
    for name in ("purchases", "refunds", "_order_events", "logins"):
        shutil.rmtree(shop.warehouse / name)
    for folder in [shop.warehouse / "_lease", *shop.warehouse.glob("*/_delta_log")]:
        shutil.rmtree(folder, ignore_errors=True)
    for path in shop.warehouse.rglob("*.crc"):
        path.unlink()
    for name in ("_purchases.json", "_state.json"):
        (shop.warehouse / name).unlink()
    for path in shop.warehouse.glob("events/*/*.parquet"):
        events = pq.ParquetFile(path).read()
        floats = pc.binary_join_element_wise(events["user_id"], "0", ".")
        events = events.drop_columns(["currency", "value_usd", "refunded", "user_id"])
        pq.write_table(events.append_column("user_id", floats), path)
    (shop.warehouse / "_warehouse.json").write_text(json.dumps(identity(shop) | {"format_version": 1}))


def test_format_1_gains_its_purchases_and_one_spelling_of_each_user_without_the_raw_logs(shop):
    shop.deliver("03-01", ann=["10:00,view,/,4711", "10:20,purchase"], bob=["23:30"])
    shop.sessionize()
    expected = shop.built(), identity(shop)
    make_format_1(shop)
    shutil.rmtree(shop.logs)
    shop.set(logs={"timezone": "Asia/Tokyo"}, sessions={"gap_minutes": 5})

    with shop.run():
        pass

    assert (shop.built(), identity(shop)) == expected
    assert len(shop.table("purchases")) == 1


def test_format_1_that_has_lost_rows_is_not_upgraded_until_a_rebuild_repairs_it(shop):
    shop.deliver("03-01", ann=["10:00", "10:20,purchase"])
    shop.sessionize()
    expected = shop.built(), identity(shop)
    make_format_1(shop)
    for path in shop.warehouse.glob("events/*/*.parquet"):
        pq.write_table(pq.ParquetFile(path).read().slice(1), path)

    with pytest.raises(UserError, match="sessionize --rebuild"):
        shop.sessionize()
    assert identity(shop)["format_version"] == 1
    shop.sessionize(rebuild=True)

    assert (shop.built(), identity(shop)) == expected
