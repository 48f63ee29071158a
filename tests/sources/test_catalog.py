from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.sql import functions as F

from intentcast.config.site import Site
from intentcast.config.sources import Logs
from intentcast.errors import UserError
from intentcast.sources.catalog import log_slices, slice_records, whole_table
from intentcast.sources.customers import read_customers
from intentcast.sources.files import list_files
from intentcast.sources.formats import FORMATS
from intentcast.sources.orders import read_orders
from tests.rows import at, day, rows_of
from tests.sources.formats.test_ga4 import VIEW
from tests.sources.formats.test_snowplow import ACTION, ENTITY

TEN = datetime(2025, 3, 1, 10, tzinfo=UTC)
MAPPED = {"columns": {"visitor": "user.id", "time": "at", "value": "price", "item": "sku"}, "timezone": "Asia/Tokyo"}
PLAIN = {"visitor": "who", "time": "at"}
RECORDS = {
    "ga4": (VIEW | {"event_date": "20250301"}, {}),
    "snowplow": (
        {"domain_userid": "ann", "collector_tstamp": TEN, "event_name": "snowplow_ecommerce_action"}
        | {ACTION: {"type": "transaction"}, f"{ENTITY}transaction_1": [{"transaction_id": "T1", "revenue": 13.5}]},
        {},
    ),
    "segment": (
        {"type": "track", "event": "Order Completed", "anonymous_id": "ann", "timestamp": TEN}
        | {"properties": {"revenue": 13.5, "products": [{"sku": "h1"}]}, "context": '{"page": {"path": "/a"}}'},
        {},
    ),
    "table": (
        {"user": {"id": 4711.0}, "at": datetime(2025, 3, 1, 19), "price": Decimal("1.234"), "sku": 7},
        MAPPED | {"decimal": ","},
    ),
}


def view(spark, rows, name="events"):
    spark.createDataFrame(rows).createOrReplaceTempView(name)
    return name


@pytest.mark.parametrize("name", ["table", *(pytest.param(one, marks=pytest.mark.slow) for one in [*RECORDS][:3])])
def test_a_table_gives_the_rows_that_a_parquet_file_gives(spark, tmp_path, name):
    record, settings = RECORDS[name]
    pq.write_table(pa.Table.from_pylist([record]), tmp_path / "000000_0")
    spark.read.parquet(str(tmp_path)).createOrReplaceTempView("events")
    logs = Logs(table="events", format=name, **settings)

    inputs = (log_slices(spark, logs), list_files(str(tmp_path)))
    from_table, from_file = (FORMATS[name].read(spark, one, logs).drop("file", "line").toArrow() for one in inputs)

    assert from_table == from_file
    [row] = from_table.to_pylist()
    assert (row["problem"], row["time"].replace(microsecond=0), row["visitor_id"], row["value"]) == (
        None,
        TEN,
        *{"ga4": ("1234.50", None), "table": ("4711", 1.234)}.get(name, ("ann", 13.5)),
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "spelt"),
    [
        ("dt", lambda time: time.date()),
        ("dt", lambda time: f"{time:%Y-%m-%d}"),
        ("event_date", lambda time: f"{time:%Y%m%d}"),
        ("event_date", lambda time: int(f"{time:%Y%m%d}")),
        ("at", lambda time: time),
        ("at", lambda time: time.replace(tzinfo=None)),
        ("at", lambda time: time.isoformat()),
        ("at", lambda time: int(time.timestamp())),
        ("at", lambda time: int(time.timestamp()) * 10**6),
        ("at", lambda time: str(int(time.timestamp()) * 10**3)),
    ],
)
def test_only_the_days_that_are_asked_for_are_looked_at_whatever_the_type_of_the_column(spark, name, spelt):
    times = [at("03-01 23:59"), at("03-02 00:00"), at("03-03 23:59"), at("03-04 00:00")]
    table = view(spark, pa.table({"who": [*"abcde"], name: [*map(spelt, times), None]}))

    slices = log_slices(spark, Logs(table=table, format="table", columns=PLAIN), (day("03-02"), day("03-03")))

    assert rows_of(slice_records(slices), "record.who", "file") == [
        ("b", f"{name}=2025-03-02"),
        ("c", f"{name}=2025-03-03"),
        ("e", f"{name}=null"),
    ]


@pytest.mark.slow
def test_a_partition_outside_the_days_is_never_opened(spark, tmp_path):
    rows = pa.table({"who": ["ann", "bob"], "at": [TEN, TEN], "loaded": [date(2025, 3, 1), date(2025, 3, 9)]})
    spark.createDataFrame(rows).write.partitionBy("loaded").saveAsTable("partitioned", path=str(tmp_path / "t"))
    for old in tmp_path.glob("t/loaded=2025-03-01/*.parquet"):
        old.write_bytes(b"damaged")
    try:
        logs = Logs(table="spark_catalog.default.partitioned", format="table", columns=PLAIN)
        slices = log_slices(spark, logs, (day("03-08"), day("03-10")), {"loaded=2025-03-01": (1, "as before")})

        assert [(one.name, one.size) for one in slices] == [("loaded=2025-03-01", 1), ("loaded=2025-03-09", 1)]
        assert rows_of(slice_records(slices[1:]), "record.who") == [("bob",)]
    finally:
        spark.sql("drop table partitioned")


def test_a_checksum_and_line_numbers_follow_the_rows_and_not_their_order(spark):
    rows = spark.createDataFrame(
        [("ann", None, {"k": "v"}), ("bob", "x", None)], "a string, b string, c map<string,string>"
    )
    moved = rows.withColumns({"a": F.when(F.col("b").isNotNull(), F.col("a")), "b": F.coalesce("b", "a")})
    versions = []
    for frame in (rows, rows.orderBy(F.desc("a")).repartition(3), moved):
        frame.createOrReplaceTempView("events")
        versions.append(whole_table(spark, "events", "orders"))

    assert versions[0] == versions[1] != versions[2]
    assert len({tuple(rows_of(slice_records([one]), "record.a", "line")) for one in versions[:2]}) == 1


@pytest.mark.slow
def test_orders_and_customers_can_be_tables(spark):
    lines = [("ann", "A", 10.0, None), ("ann", "A", 10.0, None), ("ann", "A", 5.0, "pending")]
    lines += [("bob", "B", 10.0, None), ("bob", "B", 10.0, None), ("cat", None, 1.0, None), ("cat", None, 1.0, None)]
    orders = pa.table([*zip(*lines, strict=True), [TEN] * 7], names=["user_id", "order_id", "value", "status", "time"])
    site = Site.model_validate(
        {
            "logs": {"path": "logs", "format": "ga4"},
            "warehouse": {"path": "warehouse"},
            "orders": {"table": view(spark, orders, "orders"), "line_items": True},
            "customers": {
                "table": view(spark, pa.table({"user_id": [4711], "Tier": ["gold"]})),
                "attributes": ["tier"],
            },
        }
    )

    rows = read_orders(spark, [whole_table(spark, "orders", "orders")], site)

    assert rows_of(rows.where("problem is null"), "user_id", "value") == [("bob", 20), ("cat", 1), ("cat", 1)]
    assert read_customers(spark, site).collect() == [("4711", None, {"tier": "gold"})]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"table": "absent"}, r"(?s)cannot read the table absent.*Set table under \[logs\]"),
        ({"table": "main.web.absent"}, r"cannot read the table main\.web\.absent"),
        ({"table": "events; drop table events"}, "cannot read the table"),
        ({"table": "empty"}, "empty has no rows"),
        ({"columns": {"visitor": "whom", "time": "at"}}, r'(?s)No column "whom".*Set visitor = "who"'),
        ({"format": "ga4"}, 'No column "user_pseudo_id"'),
        ({"format": "access_log"}, "reads lines of text, and events is a table"),
    ],
)
def test_a_table_that_cannot_be_the_logs_is_refused_with_the_cause(spark, settings, message):
    spark.table(view(spark, pa.table({"who": ["ann"], "at": [TEN]}))).limit(0).createOrReplaceTempView("empty")
    logs = Logs(**{"table": "events", "format": "table", "columns": PLAIN} | settings)

    with pytest.raises(UserError, match=message):
        FORMATS[logs.format].read(spark, log_slices(spark, logs), logs)
