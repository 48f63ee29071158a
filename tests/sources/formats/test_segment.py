import pytest

from intentcast.errors import UserError
from intentcast.sources.formats.segment import FORMAT
from tests.sources.formats.trackers import only, read, write

TEN = "2025-03-01T10:00:00.000Z"


def call(kind, **fields):
    return {"type": kind, "anonymousId": "ann", "messageId": "m", "timestamp": TEN} | fields


def test_pages_tracks_and_identifies_become_events(spark, tmp_path):
    on_hat = {"page": {"url": "https://shop.example.com/Hat?to=a@example.com"}, "userAgent": "Firefox"}
    order = {"order_id": 71, "revenue": "$19.50", "total": 24, "products": [{"sku": "h1", "category": "Hats"}]}
    write(
        tmp_path / "calls.gz",
        call("page", properties={"path": "/Sale"}, context=on_hat | {"campaign": {"medium": "email"}}),
        call("track", event="Product Added", context=on_hat, properties={"product_id": 5, "url": "/p/5"}),
        call("identify", userId="u1", properties=[]),
        call("track", event="Order Completed", properties=order),
        call("track", event="Order Completed", properties={"products": "h1", "orderId": "A", "total": 3}),
    )

    rows = read(spark, "segment", tmp_path)

    assert only(rows, "reason", "event", "page", "user_id", "item", "category", "order_id", "value") == [
        (None, "page", "/sale", None, None, None, None, None),
        (None, "Product Added", "/hat", None, "5", None, None, None),
        (None, "identify", None, "u1", None, None, None, None),
        (None, "Order Completed", None, None, "h1", "Hats", "71", 19.5),
        (None, "Order Completed", None, None, None, None, "A", 3.0),
    ]
    assert only(rows, "visitor_id", "event_id", "channel", "agent")[0] == ("ann", "m", "email", "Firefox")


def test_products_come_from_an_events_list_or_else_from_its_own_properties(spark, tmp_path):
    hat, bag = {"sku": "h1", "name": "Hat", "price": 10}, {"sku": "b2", "name": "Bag", "price": "$2.50", "quantity": 2}
    cases = [
        ("Product Added", bag | {"currency": "eur"}, ("Bag", 2.5, 5, "EUR")),
        ("Product Viewed", hat | {"price": "1,234"}, ("Hat", None, None, None)),
        ("Cart Viewed", {"products": [hat, bag], "currency": "usd"}, ("Hat", 10, 15, "USD")),
        ("Product List Viewed", {"products": [hat, hat], "currency": "usd"}, (None, None, None, None)),
        ("Signed Up", {"name": "Ann Lee", "price": 5}, (None, 5, 5, None)),
    ]
    calls = [call("track", event=event, properties=properties) for event, properties, _ in cases]
    write(tmp_path / "calls.json", *calls, call("page", properties=hat))

    rows = read(spark, "segment", tmp_path)

    assert only(rows, "item_name", "price", "items_value", "currency") == [
        *(expected for *_, expected in cases),
        (None,) * 4,
    ]
    assert set(only(rows, "reason", "value")) == {(None, None)}


def test_consent_is_read_from_rudderstacks_lists_and_segments_preferences(spark, tmp_path):
    write(
        tmp_path / "calls.json",
        call("page", rudderId="r", context={"consentManagement": {"deniedConsentIds": ["C0004"]}}),
        call("page", context={"consent": {"categoryPreferences": {"Advertising": True}}}),
        call("page", context={"consent": "given", "userAgent": "Firefox"}),
    )

    assert only(read(spark, "rudderstack", tmp_path), "consent", "agent") == [
        (False, None),
        (True, None),
        (None, "Firefox"),
    ]


def test_ids_stay_text_and_a_user_alone_is_enough_from_a_server(spark, tmp_path):
    from_server = {"event": "Order Completed", "anonymousId": None, "context": {"userAgent": "axios"}}
    write(
        tmp_path / "calls.jsonl",
        f'{{"type": "page", "anonymousId": 1234.50, "userId": 98765432109876543210, "timestamp": "{TEN}"}}',
        call("page", anonymousId="007"),
        call("track", userId=7, **from_server),
        call("track", **from_server),
        call("track"),
        '{"type": "page", "anonym',
    )

    assert only(read(spark, "segment", tmp_path), "reason", "visitor_id", "user_id", "offline", "agent") == [
        (None, "1234.50", "98765432109876543210", False, None),
        (None, "007", None, False, None),
        (None, None, "7", True, None),
        ("no_visitor", None, None, True, None),
        ("no_event", "ann", None, False, None),
        ("unreadable", None, None, True, None),
    ]


def test_screens_and_routes_are_pages_and_only_a_browsers_agent_is_kept(spark, tmp_path):
    landing = {"path": "/", "url": "https://example.com/?gclid=x#/plans"}
    refund = {"order_id": "A", "total": 3, "currency": "eur"}
    write(
        tmp_path / "calls.jsonl",
        call("screen", name="Basket", context={"userAgent": "okhttp/4.12.0"}),
        call("page", properties=landing, channel="server", context={"userAgent": "Googlebot"}),
        call("page", properties={"path": "/plans", "url": "https://example.com/#/plans"}),
        call("track", event="Order Refunded", properties=refund, channel="server", context={"userAgent": "Stripe/1"}),
    )

    rows = read(spark, "segment", tmp_path)

    assert only(rows, "page", "channel", "agent", "offline", "order_id", "value", "currency") == [
        ("basket", None, None, False, None, None, None),
        ("/#/plans", "cpc", "Googlebot", False, None, None, None),
        ("/plans", None, None, False, None, None, None),
        (None, None, None, False, "A", 3, "EUR"),
    ]


def test_a_timestamp_that_cannot_be_right_gives_way_to_the_time_of_receipt(spark, tmp_path):
    write(
        tmp_path / "calls.jsonl",
        call("page", timestamp="2025-02-27T09:00:00+01:00", receivedAt=TEN),
        call("page", timestamp="2025-03-01T10:00:03Z", receivedAt=TEN),
        call("page", timestamp="2025-03-01T11:00:00Z", receivedAt=TEN),
        call("page", timestamp="1970-01-01T00:00:00Z", receivedAt=TEN),
        call("page", timestamp=None, receivedAt=TEN),
        call("page", timestamp="2025-02-30T10:00:00Z"),
        call("page", timestamp="10:00"),
    )

    assert only(read(spark, "segment", tmp_path), "reason", "time") == [
        (None, "2025-02-27 08:00:00"),
        (None, "2025-03-01 10:00:03"),
        *[(None, "2025-03-01 10:00:00")] * 3,
        *[("bad_time", None)] * 2,
    ]


@pytest.mark.parametrize("line", [{"event_name": "page_view", "user_id": "u1"}, "ann\t2025-03-01 10:00:00"])
def test_another_format_is_refused_by_name(spark, tmp_path, line):
    assert not FORMAT.recognises(write(tmp_path / "other.txt", line))
    with pytest.raises(UserError, match=r'(?s)No "type" in other\.txt.*format under \[logs\]'):
        read(spark, "segment", tmp_path)


def test_calls_are_told_from_a_table_with_like_columns(tmp_path):
    assert FORMAT.recognises(write(tmp_path / "calls.gz", call("page")))
    assert not FORMAT.recognises(write(tmp_path / "table.csv", "user_id,type,timestamp", f"7,view,{TEN}"))
