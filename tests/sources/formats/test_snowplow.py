import csv
import json
from collections import Counter
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from intentcast.errors import UserError
from intentcast.sources.files import list_files
from intentcast.sources.formats.snowplow import FORMAT
from tests.sources.formats.trackers import only, read, write

ACTION = "unstruct_event_com_snowplowanalytics_snowplow_ecommerce_snowplow_ecommerce_action_1"
ENTITY = "contexts_com_snowplowanalytics_snowplow_ecommerce_"
TEN = "2025-03-01 10:00:00"


def enriched(event, places=()):
    fields = {3: f"{TEN}.000", 5: event, 13: "192.0.2.1", 15: "ann", 123: "session"} | dict(places)
    return "\t".join(fields.get(place, "") for place in range(131))


def described(schema, vendor="com.snowplowanalytics.snowplow.ecommerce", **data):
    return {"schema": f"iglu:{vendor}/{schema}/jsonschema/1-0-0", "data": data}


def action(kind, *entities):
    event = json.dumps({"data": described("snowplow_ecommerce_action", type=kind)})
    return {58: event, 52: json.dumps({"data": entities}), 126: "snowplow_ecommerce_action"}


def test_enriched_lines_become_events_named_by_what_was_done(spark, tmp_path):
    other, hat = described("product", "com.example", id=[1]), described("product", id="h1")
    order = described("transaction", transaction_id="T1", revenue=13.5)
    write(
        tmp_path / "part-0.gz",
        enriched("page_view", {29: 'https://example.com/Hat?q="', 30: '"Hat', 124: "2025-03-01 09:59:58.5"}),
        enriched("page_ping", {126: "page_ping"}),
        enriched("struct", {54: "play", 126: "event"}),
        enriched("unstruct", {126: "link_click"}),
        enriched("unstruct", action("add_to_cart", other, hat)),
        enriched("unstruct", action("transaction", order, hat)),
        enriched("unstruct", action("trns_error", order)),
        enriched("transaction", {12: "u1", 15: "", 59: "T2", 61: "20"}),
        enriched("page_view", {15: ""}),
        "\t\t" + enriched("page_view"),
        enriched("page_view")[:60],
    )

    rows = read(spark, "snowplow", tmp_path, timezone="Asia/Tokyo")

    assert only(rows, "reason", "visitor_id", "event", "item", "order_id", "value") == [
        (None, "ann", "page_view", None, None, None),
        (None, "ann", "page_ping", None, None, None),
        (None, "ann", "play", None, None, None),
        (None, "ann", "link_click", None, None, None),
        (None, "ann", "add_to_cart", "h1", None, None),
        (None, "ann", "transaction", "h1", "T1", 13.5),
        (None, "ann", "trns_error", None, None, None),
        (None, None, "transaction", None, "T2", 20.0),
        ("no_visitor", None, "page_view", None, None, None),
        *[("unreadable", None, None, None, None, None)] * 2,
    ]
    assert only(rows[:2], "time", "page", "given_session") == [
        ("2025-03-01 09:59:58.5", "/hat", None),
        (TEN, None, None),
    ]


def test_products_come_from_their_entities_or_from_a_classic_transaction_item(spark, tmp_path):
    hat = described("product", id="h1", name="Hat", price=10, currency="eur")
    bag = described("product", id="b2", name="Bag", price=2.5, quantity=2, currency="eur")
    write(
        tmp_path / "part-0",
        enriched("unstruct", action("add_to_cart", hat, bag)),
        enriched("unstruct", action("list_view", hat, hat)),
        enriched("unstruct", action("transaction", described("transaction", transaction_id="T1", revenue=9), hat)),
        enriched("transaction_item", {68: "h1", 69: "Hat", 71: "10", 72: "3", 112: "GBP"}),
    )

    assert only(read(spark, "snowplow", tmp_path), "item_name", "price", "items_value", "currency", "value") == [
        ("Hat", 10, 15, "EUR", None),
        (None, None, None, None, None),
        ("Hat", 10, 10, None, 9),
        ("Hat", 10, 30, "GBP", None),
    ]


def test_apps_servers_refunds_and_steps_within_the_site(spark, tmp_path):
    screen = json.dumps({"data": described("screen_view", "com.snowplowanalytics.mobile", name="Basket")})
    phone = json.dumps({"data": [described("client_session", "com.snowplowanalytics.snowplow", userId="phone")]})
    refund = described("refund", transaction_id="T1", refund_amount=5, currency="EUR")
    write(
        tmp_path / "part-0",
        enriched("unstruct", {1: "mob", 15: "", 52: phone, 58: screen, 77: "okhttp/4.12.0", 126: "screen_view"}),
        enriched("transaction", {59: "T1", 61: "20", 108: "jpy", 77: "python-requests/2.31.0"}),
        enriched("unstruct", action("refund", refund) | {1: "srv", 77: "Stripe/1.0"}),
        enriched("page_view", {1: "srv", 29: "/a", 44: "internal", 77: "Googlebot"}),
        enriched("page_view", {29: "/b", 44: "search"}),
    )

    rows = read(spark, "snowplow", tmp_path)

    assert only(rows, "visitor_id", "event", "page", "channel", "agent", "order_id", "value", "currency") == [
        ("phone", "screen_view", "basket", None, None, None, None, None),
        ("ann", "transaction", None, None, None, "T1", 20, "JPY"),
        ("ann", "refund", None, None, None, "T1", 5, "EUR"),
        ("ann", "page_view", "/a", "internal", "Googlebot", None, None, None),
        ("ann", "page_view", "/b", "search", None, None, None, None),
    ]
    assert set(only(rows, "reason", "offline")) == {(None, False)}


def test_every_kind_of_export_in_one_folder_gives_the_same_event(spark, tmp_path):
    plain = {"domain_userid": "ann", "collector_tstamp": TEN, "event_name": "snowplow_ecommerce_action"}
    nested = {ACTION: {"type": "transaction"}, f"{ENTITY}transaction_1": [{"transaction_id": "T1", "revenue": 13.5}]}
    line = enriched("unstruct", action("transaction", described("transaction", **nested[f"{ENTITY}transaction_1"][0])))
    names = {3: "collector_tstamp", 15: "domain_userid", 52: "contexts", 58: "unstruct_event", 5: "event"}
    write(tmp_path / "enriched.tsv", line)
    write(tmp_path / "headed.tsv", "\t".join(names.get(place, f"c{place}") for place in range(131)), line)
    write(tmp_path / "quoted.tsv", "\t".join('"' + text.replace('"', '""') + '"' for text in line.split("\t")))
    write(tmp_path / "export.jsonl.gz", plain | nested)
    typed = {"collector_tstamp": datetime(2025, 3, 1, 10, tzinfo=UTC)}
    pq.write_table(pa.Table.from_pylist([plain | typed | nested]), tmp_path / "export.parquet")
    with (tmp_path / "export.csv").open("w", newline="") as stream:
        row = plain | {f"{name}_0_0": json.dumps(value, indent=2) for name, value in nested.items()}
        csv.writer(stream).writerows([map(str.upper, row), row.values()])

    rows = read(spark, "snowplow", tmp_path)

    assert all(map(FORMAT.recognises, list_files(str(tmp_path))))
    assert only(rows, "reason", "visitor_id", "time", "event", "order_id", "value") == 6 * [
        (None, "ann", TEN, "transaction", "T1", 13.5)
    ]


def test_another_format_is_refused_by_name(spark, tmp_path):
    assert not FORMAT.recognises(write(tmp_path / "clicks.tsv", f"ann\t{TEN}\tview"))
    with pytest.raises(UserError, match=r"(?s)clicks\.tsv is not from Snowplow.*format under \[logs\]"):
        read(spark, "snowplow", tmp_path)


def test_an_export_without_visitors_is_refused(spark, tmp_path):
    write(tmp_path / "export.csv", "collector_tstamp,event_name", f"{TEN},page_view")
    with pytest.raises(UserError, match=r'No column "domain_userid" in export\.csv'):
        read(spark, "snowplow", tmp_path)


def test_snowplows_own_samples_are_read_whole(spark, real_logs):
    rows = read(spark, "snowplow", real_logs / "snowplow")

    assert Counter(row.file for row in rows) == {"enriched.tsv": 100, "ecommerce_events.csv": 834}
    assert Counter(row.reason for row in rows) == {None: 933, "no_visitor": 1}
    events = Counter(row.event for row in rows)
    assert [events[name] for name in ("page_view", "page_ping", "add_to_cart")] == [29, 17, 38]
    assert sum(row.event == "transaction" and row.value is not None for row in rows) == 15
