import pyarrow as pa
import pytest
from deltalake import write_deltalake

from intentcast.config.load import load_site
from intentcast.errors import UserError
from intentcast.ingest.settings import check_settings, ingest_settings
from intentcast.steps.sessionize import catch_up
from intentcast.storage.manifest import Manifest
from tests.rows import at
from tests.shop import Shop, traces
from tests.sources.test_delta import delete_by_vector


def events(*rows):
    """Each row is a visitor and a time such as `03-01 10:00`, and perhaps a page."""
    full = [{"visitor": who, "time": at(time), "page": page[0] if page else "/"} for who, time, *page in rows]
    return pa.Table.from_pylist([row | {"event": "view", "user": "", "ip": "192.0.2.1"} for row in full])


def reading_a_table(shop, spark, *rows):
    spark.createDataFrame(events(*rows)).createOrReplaceTempView("clicks")
    shop.settings["logs"].pop("path", None)
    shop.set(logs={"table": "clicks"}, nightly={"late_days": 1})
    return shop


@pytest.mark.slow
def test_nights_on_a_table_follow_its_late_restated_and_deleted_rows_and_equal_a_rebuild(shop, spark, tmp_path):
    ann, bob, cat, dan = ("ann", "03-01 10:00"), ("bob", "03-02 10:00"), ("cat", "03-07 10:00"), ("dan", "03-07 11:00")
    reading_a_table(shop, spark, ann, bob, cat, dan, dan, ("far", "03-20 10:00")).ingest("03-07")
    assert shop.table("events", "visitor_id") == [("ann",), ("bob",), ("cat",), ("dan",)]

    # Bob's day is gone, and Ann's has a late row. Both are older than a night looks.
    now = [ann, ("old", "03-01 11:00"), (*cat, "/new"), ("late", "03-07 12:00"), ("eve", "03-08 10:00", "/a@b.example")]
    record = reading_a_table(shop, spark, *now).ingest("03-08")
    assert record.rows_read == 3
    assert shop.table("events", "visitor_id", "page") == [
        *[("ann", "/"), ("bob", "/"), ("cat", "/new"), ("eve", "/(email)"), ("late", "/")]
    ]

    with shop.run() as run:
        catch_up(run)
    at_once = reading_a_table(Shop(tmp_path / "at once"), spark, *reversed(now))
    at_once.sessionize()

    assert shop.built() == at_once.built()
    assert shop.table("events", "visitor_id", "file", "line") == at_once.table("events", "visitor_id", "file", "line")
    assert shop.sessionize().rows_read == 0
    assert traces(shop.warehouse, "a@b.example", "192.0.2.1") == []


@pytest.mark.slow
def test_a_table_that_keeps_only_its_latest_day_takes_no_earlier_day_out_of_the_warehouse(shop, spark):
    for visitor, on in (("ann", "03-01"), ("bob", "03-02"), ("cat", "03-03")):
        reading_a_table(shop, spark, (visitor, f"{on} 10:00")).ingest(on)
    shop.sessionize()
    assert shop.table("events", "visitor_id") == [("ann",), ("bob",), ("cat",)]
    with pytest.raises(UserError, match="A rebuild would lose the rows"):
        shop.sessionize(rebuild=True)

    shop.sessionize(withdrawn=["time=2025-03-01"])

    assert shop.table("events", "visitor_id") == [("bob",), ("cat",)]


@pytest.mark.slow
def test_a_row_that_a_deletion_vector_removes_leaves_with_the_next_night_however_old(shop, tmp_path):
    shop.set(logs={"path": str(tmp_path / "clicks")})
    rows = events(("ann", "03-01 10:00"), ("bob", "03-01 11:00"), ("cat", "03-09 10:00"))
    write_deltalake(tmp_path / "clicks", rows, configuration={"delta.enableDeletionVectors": "true"})
    shop.ingest("03-09")

    delete_by_vector(tmp_path / "clicks", 0)
    shop.ingest("03-10")

    assert shop.table("events", "visitor_id") == [("bob",), ("cat",)]


@pytest.mark.slow
def test_a_log_in_another_encoding_gives_a_warning_that_names_the_setting_and_then_the_right_pages(shop):
    (shop.logs / "a.csv").write_text("visitor,time,event,page,user\nann,2025-03-01 10:00,view,/küche,\n", "cp1252")
    [warning] = shop.sessionize().warnings
    assert 'encoding = "windows-1252"' in warning

    shop.set(logs={"encoding": "windows-1252"})

    assert shop.sessionize(rebuild=True).warnings == []
    assert shop.table("events", "page") == [("/küche",)]


def test_a_manifest_from_before_the_keys_table_and_encoding_fits_until_an_encoding_is_set(shop):
    shop.set(orders={"path": "orders.csv"})
    recorded = ingest_settings(load_site(shop.config))
    manifest = Manifest(built_with={key: value for key, value in recorded.items() if key != "logs.encoding"})
    for section in ("logs", "orders"):
        del shop.settings[section]["path"]
        shop.set(**{section: {"table": f"main.web.{section}"}})

    check_settings(load_site(shop.config), manifest)
    shop.set(logs={"encoding": "latin-1"})
    with pytest.raises(UserError, match=r"logs\.encoding was None"):
        check_settings(load_site(shop.config), manifest)


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"table": "clicks"}, "path and table are both set"), ({"encoding": "ansi-ish"}, "no such encoding")],
)
def test_two_locations_or_an_unknown_encoding_are_refused(shop, settings, message):
    shop.set(logs=settings)

    with pytest.raises(UserError, match=message):
        load_site(shop.config)
