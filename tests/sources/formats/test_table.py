from datetime import UTC, date, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.sql import functions as F

from intentcast.config.sources import Logs
from intentcast.errors import UserError
from intentcast.sources.cleaning import clean
from intentcast.sources.files import list_files
from intentcast.sources.formats.table import read
from intentcast.sources.reading.limits import LONGEST_FIELD

NOW = datetime(2025, 6, 1, tzinfo=UTC)


def events(spark, folder, zone="UTC", **columns):
    logs = Logs(path=str(folder), format="table", timezone=zone, columns=columns)
    rows = clean(read(spark, list_files(logs.path), logs), zone, NOW)
    return rows.withColumn("time", F.col("time").cast("string"))


@pytest.mark.parametrize(("value", "values"), [("total", [7, None, None, 9]), ("price", [5, 10, None, 3])])
def test_a_price_and_a_quantity_give_the_value_of_the_items(spark, tmp_path, value, values):
    lines = [
        "id,at,name,price,qty,total",
        "1,2025-03-01,Hat,$2.50,2,7",
        "2,2025-03-01,Bag,10,,",
        "3,2025-03-01,,ask,1,",
    ]
    (tmp_path / "a.csv").write_text("\n".join(lines) + "\n")
    typed = {"id": [4], "at": [NOW], "name": ["Cap"], "price": [1.5], "qty": [2], "total": [9.0]}
    pq.write_table(pa.table(typed), tmp_path / "b.parquet")
    columns = {"visitor": "id", "time": "at", "item_name": "name", "price": "price", "quantity": "qty", "value": value}

    rows = sorted(events(spark, tmp_path, **columns).collect(), key=lambda row: row.visitor_id)

    products = [(row.item_name, row.price, row.items_value) for row in rows]
    assert products == [("Hat", 2.5, 5), ("Bag", 10, 10), (None, None, None), ("Cap", 1.5, 3)]
    assert [row.value for row in rows] == values


def test_one_folder_may_mix_types_and_every_kind_of_time_gives_the_same_instant(spark, tmp_path):
    local, instant = datetime(2025, 3, 14), datetime(2025, 3, 13, 15, tzinfo=UTC)
    times = {f"local {unit}": pa.array([local], pa.timestamp(unit)) for unit in ("s", "ms", "us", "ns")}
    times |= {f"zoned {unit}": pa.array([instant], pa.timestamp(unit, "CET")) for unit in ("ms", "us", "ns")}
    times |= {"date": [date(2025, 3, 14)], "text": ["2025-03-14"], "int": [1741878000], "float": [1741878e6]}
    for name, time in times.items():
        pq.write_table(pa.table({"at": time, "id": [7]}), tmp_path / f"{name}.parquet")
    from_spark = pa.table({"id": ["7"], "at": [instant]})
    pq.write_table(from_spark, tmp_path / "int96.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    (tmp_path / "a.tsv").write_text("at\tid\n14.03.2025 00:00\t7\n")
    (tmp_path / "a.jsonl").write_text('{"id": 7, "at": 1741878000000}\n')

    rows = events(spark, tmp_path, "Asia/Tokyo", visitor="id", time="at").collect()

    assert {row.file: (row.visitor_id, row.time, row.event) for row in rows} == {
        file.name: ("7", "2025-03-13 15:00:00", "page_view") for file in tmp_path.iterdir()
    }


def test_columns_go_by_position_and_rows_that_would_mislead_are_rejected(spark, tmp_path):
    lines = [
        "007;2025-03-14 10:00;buy;12,5;s1",
        "7;2025-03-14 10:00;pv;;s2",
        "müller;2025-03-14 10:00;pv;;s3",
        "möller;2025-03-14 10:00;pv;;s4",
        "ann;2025-02-30 10:00;pv;;s5",
        "ann;03/04/2025 10:00;pv;;s6",
        "x" * (LONGEST_FIELD + 1) + ";2025-03-14 10:00;pv;;s7",
        "ann;2025-03-14 10:00",
    ]
    (tmp_path / "a.csv").write_bytes("\n".join(lines).encode("latin-1"))

    rows = events(spark, tmp_path, visitor=0, time=1, event=2, value=3, session="4").collect()

    assert [row.reason or (row.visitor_id, row.event, row.value, row.given_session) for row in rows] == [
        ("007", "buy", 12.5, "s1"),
        ("7", "pv", None, "s2"),
        *("not_utf8", "not_utf8", "bad_time", "ambiguous_date", "too_long", "unreadable"),
    ]


def test_a_servers_order_needs_no_device_and_makes_no_bot(spark, tmp_path):
    lines = [
        "ann,,purchase,/paid,curl/8,eur",
        ",u1,refund,,,",
        ",u1,view,/,,",
        ",NA,purchase,,,",
        "bob,,view,/,curl/8,",
    ]
    names = ("visitor", "user", "event", "page", "agent", "currency", "time")
    (tmp_path / "a.csv").write_text("\n".join([",".join(names), *(f"{line},2025-03-14" for line in lines)]) + "\n")

    rows = events(spark, tmp_path, **{name: name for name in names}).collect()

    assert [(row.reason, row.offline, row.agent, row.currency) for row in rows] == [
        (None, False, None, "EUR"),
        (None, True, None, None),
        *[("no_visitor", False, None, None)] * 2,
        (None, False, "curl/8", None),
    ]


def test_a_name_reaches_into_json_text_and_a_list_gives_the_first_column_with_a_value(spark, tmp_path):
    data = r'{"note": "\" 1.5, \\", "n": -7, "$device_id": 1234.50, "Page": {"url": "/hat"}}'
    table = {"at": ["2025-03-14"] * 2, "kind": ["pageview", "event"], "action": [None, "buy"], "data": [data] * 2}
    pq.write_table(pa.table(table), tmp_path / "a.parquet")
    (tmp_path / "b.csv").write_text('at,kind,action,data\n2025-03-14,pageview,NaN,"{""$device_id"": ""ann""}"\n')
    (tmp_path / "c.jsonl").write_text('{"at": "2025-03-14", "kind": "pageview", "data": {"$device_id": "bob"}}\n')
    columns = {"time": "at", "event": ["action", "kind"], "page": "data.page.url"}

    rows = events(spark, tmp_path, visitor="data.$device_id", **columns).orderBy("file", "line").collect()

    assert [(row.visitor_id, row.event, row.page) for row in rows] == [
        ("1234.50", "pageview", "/hat"),
        ("1234.50", "buy", "/hat"),
        ("ann", "pageview", None),
        ("bob", "pageview", None),
    ]
    with pytest.raises(UserError, match=r'(?s)No field "data.device" .*Set visitor = "data.\$device_id"'):
        events(spark, tmp_path, visitor="data.device", **columns)


def test_a_table_without_a_mapping_asks_for_one(spark):
    with pytest.raises(UserError, match=r"Add \[logs.columns\]"):
        read(spark, [], Logs(path="logs", format="table"))
