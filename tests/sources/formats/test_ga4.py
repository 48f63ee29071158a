import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.sql import functions as F

from intentcast.config.site import Site
from intentcast.errors import UserError
from intentcast.sources.files import list_files
from intentcast.sources.formats import event_mapping
from intentcast.sources.formats.ga4 import FORMAT
from intentcast.sources.reading.limits import LONGEST_LINE
from tests.sources.formats.trackers import only, raw_rows, read, write

TEN = 1_740_823_200_000_001
VIEW = {
    "user_pseudo_id": "1234.50",
    "event_timestamp": TEN,
    "event_name": "page_view",
    "event_params": [
        {"key": "ga_session_id", "value": {"string_value": None, "int_value": 7}},
        {"key": "page_location", "value": {"string_value": "https://example.com/Hat?q=1", "int_value": None}},
    ],
}


def write_parquet(path, *records):
    pq.write_table(pa.Table.from_pylist(records), path)


def test_parquet_and_json_lines_give_the_same_row(spark, tmp_path):
    purchase = VIEW | {
        "event_name": "purchase",
        "user_id": "007",
        "items": [{"item_id": "h1", "item_category": "Hats"}, {"item_id": "b2", "item_category": "Bags"}],
        "ecommerce": {"transaction_id": "T1", "purchase_revenue": 13.5},
        "privacy_info": {"ads_storage": "No"},
        "device": {"category": "mobile", "operating_system": "iOS", "web_info": {"browser": "Safari"}},
        "geo": {"country": "Chile"},
        "collected_traffic_source": {"manual_medium": "email"},
    }
    write_parquet(tmp_path / "events_20250301.parquet", purchase)
    write(tmp_path / "events_20250301.json.gz", json.loads(json.dumps(purchase), parse_int=str))
    expected = {
        **{"reason": None, "line": 1, "visitor_id": "1234.50", "time": "2025-03-01 10:00:00.000001"},
        **{"event": "purchase", "page": "/hat", "user_id": "007", "item": "h1", "category": "Hats"},
        **{"order_id": "T1", "value": 13.5, "consent": False, "country": "Chile", "channel": "email"},
        **{"device": "mobile", "os": "iOS", "browser": "Safari"},
    }

    assert only(read(spark, "ga4", tmp_path), *expected) == 2 * [tuple(expected.values())]


def with_params(name, **params):
    listed = [{"key": key, "value": {"string_value": value}} for key, value in params.items()]
    return VIEW | {"event_name": name, "event_params": listed}


def test_screens_sources_amounts_and_rows_without_a_device(spark, tmp_path):
    def order(name="purchase", currency=None, **amounts):
        return with_params(name, currency=currency) | {"ecommerce": {"transaction_id": "T1", **amounts}}

    def deviceless(name, storage, user="u1"):
        privacy = {"analytics_storage": storage}
        return VIEW | {"event_name": name, "user_pseudo_id": None, "user_id": user, "privacy_info": privacy}

    home = "https://shop.example.com/"
    screens = [
        (with_params("screen_view", firebase_screen="Basket", firebase_screen_class="Main"), ("basket",)),
        (with_params("screen_view", firebase_screen_class="Main"), ("main",)),
    ]
    sources = [
        (with_params("page_view", page_location=f"{home}?gclid=x", medium="organic"), ("cpc",)),
        (VIEW | {"collected_traffic_source": {"gclid": "x"}}, ("cpc",)),
        (with_params("page_view", page_location=home, medium="referral", source="example.com"), ("internal",)),
        (with_params("page_view", page_location=home, medium="referral", source="example.org"), ("referral",)),
    ]
    amounts = [
        (order(currency="jpy", purchase_revenue=10000, purchase_revenue_in_usd=65), ("T1", 10000, "JPY", 65)),
        (order(purchase_revenue=10000, purchase_revenue_in_usd=65), ("T1", 65, "USD", 65)),
        (order(purchase_revenue=20), ("T1", 20, None, None)),
        (order(currency="USD", purchase_revenue_in_usd=0), ("T1", None, None, None)),
        (order("refund", "EUR", refund_value=10, refund_value_in_usd=11), ("T1", 10, "EUR", 11)),
    ]
    owners = [
        (deviceless("purchase", None), (None, True)),
        (deviceless("refund", "No"), (None, True)),
        (deviceless("generate_lead", "Yes"), (None, True)),
        (deviceless("scroll", "No"), ("no_consent", False)),
        (deviceless("purchase", "No", user=None), ("no_consent", False)),
        (deviceless("page_view", "Yes"), ("no_visitor", False)),
    ]
    cases = {
        ("page",): screens,
        ("channel",): sources,
        ("order_id", "value", "currency", "value_usd"): amounts,
        ("reason", "offline"): owners,
    }
    write(tmp_path / "events.json", *(record for group in cases.values() for record, _ in group))

    rows = iter(read(spark, "ga4", tmp_path))

    for columns, group in cases.items():
        assert only([next(rows) for _ in group], *columns) == [expected for _, expected in group]
    assert "screen_view" in FORMAT.mapping.views


def test_an_event_has_the_name_and_price_of_its_products_in_one_currency(spark, tmp_path):
    def listing(name, *items, currency=None, **amounts):
        keys = ("item_name", "price", "quantity", "price_in_usd")
        listed = [{"item_id": "1"} | dict(zip(keys, item, strict=False)) for item in items]
        empty = dict.fromkeys(keys) | {"item_id": None}
        amounts = {"purchase_revenue": None, "purchase_revenue_in_usd": None} | amounts
        return with_params(name, currency=currency) | {"items": [empty | one for one in listed], "ecommerce": amounts}

    hat, bag = ("Hat", 10.0), ("Bag", 0.1)
    cases = [
        (listing("view_item", hat, currency="eur"), ("Hat", 10, 10, "EUR", None)),
        (listing("view_item", hat), ("Hat", 10, 10, None, None)),
        (listing("view_item", hat, bag), (None, None, None, None, None)),
        (listing("add_to_cart", hat, (*bag, 3)), ("Bag", 0.1, 0.3, None, None)),
        (listing("begin_checkout", (*hat, 2), ("Gift", None, 1), (*bag, 1)), ("Hat", 10, 20.1, None, None)),
        (listing("add_to_cart", (*hat, 2, 11.0)), ("Hat", 11, 22, "USD", None)),
        (listing("add_to_cart", (*hat, 2, 11.0), currency="EUR"), ("Hat", 10, 20, "EUR", None)),
        (listing("add_to_cart", (*hat, 2, 0.0)), ("Hat", 10, 20, None, None)),
        (listing("view_promotion", ("(not set)",), currency="EUR"), (None, None, None, None, None)),
        (listing("page_view"), (None, None, None, None, None)),
        (listing("purchase", hat, (*bag, 2), currency="EUR", purchase_revenue=15.0), ("Hat", 10, 10.2, "EUR", 15)),
        (listing("purchase", (*hat, 1, 11.0), purchase_revenue=10.0), ("Hat", 10, 10, None, 10)),
        (listing("purchase", (*hat, 1, 11.0), purchase_revenue_in_usd=11.0), ("Hat", 11, 11, "USD", 11)),
        (listing("purchase", hat, currency="EUR", purchase_revenue_in_usd=11.0), ("Hat", None, None, "USD", 11)),
        (listing("view_item", ("For ann@example.com", float("inf"))), ("For (email)", None, None, None, None)),
    ]
    records = [record for record, _ in cases]
    write_parquet(tmp_path / "1.parquet", *records)
    write(tmp_path / "2.json", *json.loads(json.dumps(records), parse_int=str, parse_constant=str))

    rows = only(read(spark, "ga4", tmp_path), "item_name", "price", "items_value", "currency", "value")

    assert rows == 2 * [expected for _, expected in cases]


def test_the_first_id_of_a_list_does_not_stand_in_for_a_product():
    sites = ({"logs": {"path": "logs", "format": name}, "warehouse": {"path": "w"}} for name in ("ga4", "segment"))

    assert [event_mapping(Site.model_validate(site)).item_is_product for site in sites] == [False, True]


def test_a_parquet_row_names_its_file_however_the_folders_are_called(spark, tmp_path):
    logs, names = tmp_path / "é 100% [a+b]", ["a+b %2F.parquet", "day=1/ü #1.parquet"]
    (logs / "day=1").mkdir(parents=True)
    for name in names:
        write_parquet(logs / name, VIEW)

    assert sorted(only(read(spark, "ga4", logs), "file")) == [(name,) for name in names]


def test_days_may_differ_in_their_columns_and_in_the_types_of_empty_ones(spark, tmp_path):
    empty = {
        "user_id": pa.nulls(1),
        "items": pa.nulls(1, pa.int32()),
        "privacy_info": pa.array([{"ads_storage": None}], pa.struct({"ads_storage": pa.int64()})),
        "ecommerce": pa.array([{"transaction_id": None}]),
    }
    pq.write_table(pa.table({name: [value] for name, value in VIEW.items()} | empty), tmp_path / "1.parquet")
    newer = VIEW | {"privacy_info": {"ads_storage": "Yes"}, "batch_page_id": 5, "batch_ordering_id": 1}
    write_parquet(tmp_path / "2 [new].parquet", *(newer | {"batch_event_index": n} for n in (9, 10)))

    rows = read(spark, "ga4", tmp_path)

    assert only(rows, "file", "reason", "page", "item", "consent") == [
        ("1.parquet", None, "/hat", None, None),
        *[("2 [new].parquet", None, "/hat", None, True)] * 2,
    ]
    assert rows[1].tie_break < rows[2].tie_break


def test_columns_that_are_not_needed_are_not_read(spark, tmp_path):
    bought = {"ecommerce": {"purchase_revenue_in_usd": 5.0, "tax_value": 1.0}, "user_ltv": {"revenue": 5.0}}
    items = {"items": [{"item_name": "Hat", "price": 5.0, "quantity": 1, "item_brand": "Acme"}]}
    write_parquet(tmp_path / "1.parquet", VIEW | bought | items)

    scan = raw_rows(spark, "ga4", tmp_path)._jdf.queryExecution().sparkPlan().collectLeaves().head()

    columns = scan.requiredSchema().catalogString()
    names = ("purchase_revenue_in_usd", "quantity", "tax_value", "user_ltv", "item_brand")
    assert [name for name in names if name in columns] == ["purchase_revenue_in_usd", "quantity"]


def test_a_bad_line_is_one_rejected_row_and_the_rest_go_through(spark, tmp_path):
    whole = json.dumps(VIEW)
    write(
        tmp_path / "events.json",
        VIEW | {"event_params": []},
        VIEW | {"event_timestamp": "noon"},
        VIEW | {"user_pseudo_id": "(not set)"},
        VIEW | {"note": "x" * LONGEST_LINE},
        whole[:-1] + ', "deep": ' + "[" * 1000 + "]" * 1000 + "}",
        "[1, 2]",
        VIEW,
        whole[:-30],
    )

    assert [row.reason for row in read(spark, "ga4", tmp_path)] == [
        *(None, "bad_time", "no_visitor", "too_long", "unreadable", "unreadable", None, "unreadable")
    ]


def test_a_provisional_file_is_superseded_only_by_its_own_day_and_property():
    replaced = {"analytics_1/events_intraday_20250301.json", "analytics_1/events_fresh_20250301.json"}
    kept = {
        "analytics_1/events_20250301_000.parquet",
        "analytics_1/events_20250301_001.parquet",
        "analytics_1/events_intraday_20250302.json",
        "analytics_2/events_intraday_20250301.json",
    }

    assert FORMAT.superseded(replaced | kept) == replaced


def test_a_missing_column_is_named_with_its_file(spark, tmp_path):
    write_parquet(tmp_path / "a.parquet", {key: VIEW[key] for key in VIEW if key != "user_pseudo_id"})

    assert not FORMAT.recognises(list_files(str(tmp_path))[0])
    with pytest.raises(UserError, match=r'No column "user_pseudo_id" in a\.parquet.*It has: event_timestamp'):
        read(spark, "ga4", tmp_path)


@pytest.mark.parametrize(
    "lines",
    [
        [{"type": "page", "anonymousId": "ann"}],
        ['"event_timestamp","event_name"', f'{TEN},"page_view"'],
        json.dumps([VIEW], indent=2).splitlines(),
        [[VIEW, VIEW]],
    ],
    ids=["other JSON", "CSV", "indented array", "array"],
)
def test_text_that_is_not_json_lines_from_ga4_is_refused_by_name(spark, tmp_path, lines):
    assert not FORMAT.recognises(write(tmp_path / "other.txt", *lines))
    with pytest.raises(UserError, match=r"(?s)other\.txt.*Export every column"):
        read(spark, "ga4", tmp_path)


def test_the_merchandise_store_is_read_whole(spark, real_logs):
    rows = raw_rows(spark, "ga4", real_logs / "ga4")

    counts = rows.agg(F.count("time"), F.count("problem"), F.count_if(F.col("event") == "purchase"))

    assert tuple(counts.collect()[0]) == (2_292_046, 0, 2_484)
