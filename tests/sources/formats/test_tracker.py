import json
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from intentcast.errors import UserError
from tests.sources.formats.trackers import only, raw_rows, read, write

TEN = datetime(2025, 3, 1, 10, tzinfo=UTC)
BROWSERS_ID = "01954f0e-7c00-7abc-8def-0123456789ab"


def test_amplitudes_times_are_in_utc_and_its_counter_is_no_id(spark, tmp_path):
    def event(name, properties, device="ann", **more):
        fixed = {"event_id": 0, "event_time": "2025-03-01 10:00:00.000000", "$insert_id": name}
        return fixed | {"device_id": device, "event_type": name, "event_properties": properties} | more

    landing = {"[Amplitude] Page Location": "https://shop.example/Hats?gclid=1&to=a@example.com", "utm_medium": "x"}
    order = {"Order ID": 71, "$revenue": 19.5, "$currency": "eur", "products": [{"sku": "h1", "category": "Hats"}]}
    write(
        tmp_path / "1_2025-03-01_10#0.json.gz",
        event("[Amplitude] Page Viewed", landing),
        event("[Amplitude] Page Viewed", landing, device="bob"),
        event("[Amplitude] Screen Viewed", {"[Amplitude] Screen Name": "Basket"}),
        event("Purchase", order, user_id="u1"),
        event("Refund", {"orderId": "71", "amount": 5}, device=None, user_id="u1"),
        event("Slider Moved", {"value": "1,234", "url": "/elsewhere"}),
    )

    rows = read(spark, "amplitude", tmp_path, timezone="America/New_York")

    assert set(only(rows, "reason", "time")) == {(None, "2025-03-01 10:00:00")}
    assert len({row.event_id for row in rows}) == 6
    assert only(rows, "visitor_id", "offline", "page", "channel", "order_id", "value", "currency", "item") == [
        ("ann", False, "/hats", "cpc", None, None, None, None),
        ("bob", False, "/hats", "cpc", None, None, None, None),
        ("ann", False, "basket", None, None, None, None, None),
        ("ann", False, None, None, "71", 19.5, "EUR", "h1"),
        (None, True, None, None, "71", 5.0, None, None),
        ("ann", False, None, None, None, None, None, None),
    ]


@pytest.mark.parametrize("tracker", ["amplitude", "mixpanel", "posthog"])
def test_products_are_read_from_their_usual_properties(spark, tmp_path, tracker):
    hat, bag = {"sku": "h1", "name": "Hat", "price": 10}, {"sku": "b2", "name": "Bag", "price": 2.5, "quantity": 2}
    cases = [
        ("Add To Cart", bag | {"currency": "eur"}, ("Bag", 2.5, 5, "EUR")),
        ("Looked", {"Product Name": "Cap"}, ("Cap", None, None, None)),
        ("View Cart", {"products": [hat, bag]}, ("Hat", 10, 15, None)),
        ("Searched", {"products": [hat, hat]}, (None, None, None, None)),
        ("Signed Up", {"name": "Ann Lee"}, (None, None, None, None)),
    ]
    holder = "event_properties" if tracker == "amplitude" else "properties"
    fixed = dict.fromkeys(("device_id", "distinct_id"), "ann")
    fixed |= dict.fromkeys(("event_time", "time", "timestamp"), "2025-03-01 10:00:00")
    write(tmp_path / "a.json", *(fixed | {"event": name, "event_type": name, holder: own} for name, own, _ in cases))

    rows = read(spark, tracker, tmp_path)

    assert only(rows, "item_name", "price", "items_value", "currency") == [expected for *_, expected in cases]


def test_a_mixpanel_device_is_one_visitor_through_a_login_and_a_site_may_name_its_own_properties(spark, tmp_path):
    def event(name, distinct, **properties):
        fixed = {"Time": "noon", "time": 1740823200, "distinct_id": distinct, "$insert_id": "order-7"}
        return {"event": name, "properties": fixed | properties}

    logged_in = event("$mp_web_page_view", "u1", **{"$device_id": "d1", "$user_id": "u1", "cmp": {"ads": True}})
    write(
        tmp_path / "export.jsonl",
        event("$mp_web_page_view", "$device:d1", **{"$device_id": "d1"}),
        logged_in,
        logged_in,
        event("Purchase", "u1", mp_lib="python", net=12, total=15),
        event("Purchase", "$device:d2", mp_lib="node"),
        event("Opened", "old-app", mp_lib="android"),
        event("Signed Up", "ann@example.com"),
    )
    piped = {"event_name": "Purchase", "time": 1740823200, "distinct_id": "u3", "device_id": "d3", "user_id": "u3"}
    write(tmp_path / "pipeline.json", piped | {"insert_id": "a", "properties": {"net": 3}})

    rows = read(spark, "mixpanel", tmp_path, columns={"value": "properties.net", "consent": "properties.cmp.ads"})

    by_mail = rows.pop(6)
    assert only(rows, "visitor_id", "user_id", "offline", "value", "consent") == [
        ("d1", None, False, None, None),
        *[("d1", "u1", False, None, True)] * 2,
        (None, "u1", True, 12.0, None),
        ("d2", None, False, None, None),
        ("old-app", None, False, None, None),
        ("d3", "u3", False, 3.0, None),
    ]
    assert set(only(rows, "reason", "time")) == {(None, "2025-03-01 10:00:00")}
    assert rows[1].event_id == rows[2].event_id
    assert len({row.event_id for row in rows}) == 6
    assert by_mail.user_id
    assert "example.com" not in str(by_mail)


def test_posthogs_properties_are_json_text_and_a_servers_agent_is_not_judged(spark, tmp_path):
    web = {"$lib": "web", "$device_id": "d1", "$raw_user_agent": "Firefox", "$current_url": "https://a.example/Hat"}
    app = {"$lib": "posthog-ios", "$screen_name": "Home"}
    server = {"$lib": "posthog-python", "$raw_user_agent": "ShopBot/1.0"}
    events = [
        ("$pageview", "u1", web | {"$user_id": "u1"}),
        ("$pageview", "after-reset", web | {"$is_identified": False}),
        ("$screen", "a1", app | {"$is_identified": False}),
        ("$identify", "u2", app | {"$is_identified": True, "$anon_distinct_id": "a1"}),
        ("$screen", "u2", app | {"$is_identified": True}),
        ("purchase", "u1", server),
        ("purchase", BROWSERS_ID, server),
    ]
    texts = [(name, distinct, json.dumps(properties)) for name, distinct, properties in events]
    texts.append(("$pageview", "u1", '{"$lib": "web", "$device_'))
    table = dict(zip(("event", "distinct_id", "properties"), zip(*texts, strict=True), strict=True))
    pq.write_table(pa.table(table | {"timestamp": [TEN] * 8, "uuid": list("abcdefgh")}), tmp_path / "a.parquet")

    *rows, cut = read(spark, "posthog", tmp_path)

    assert only(rows, "reason", "visitor_id", "user_id", "offline", "page", "agent") == [
        (None, "d1", "u1", False, "/hat", "Firefox"),
        (None, "d1", None, False, "/hat", "Firefox"),
        (None, "a1", None, False, "home", None),
        (None, "a1", "u2", False, "home", None),
        (None, "u2", "u2", False, "home", None),
        (None, None, "u1", True, None, None),
        (None, BROWSERS_ID, None, False, None, None),
    ]
    assert cut.reason == "unreadable"


def test_a_file_of_another_kind_or_without_a_named_column_is_refused(spark, tmp_path):
    write(tmp_path / "a.csv", "event,timestamp,distinct_id", "view,2025-03-01,ann")

    with pytest.raises(UserError, match=r'No "event_type" in a\.csv, so it is not an export of Amplitude'):
        raw_rows(spark, "amplitude", tmp_path)
    with pytest.raises(UserError, match=r'No column "ads" in a\.csv'):
        raw_rows(spark, "posthog", tmp_path, columns={"consent": "ads"})
