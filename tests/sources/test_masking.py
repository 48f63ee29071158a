from hashlib import sha256

import pyarrow as pa

from intentcast.errors import UserError
from intentcast.sources.cleaning import clean
from intentcast.sources.rows import ROW
from tests.rows import at, rows_of


def test_addresses_and_numbers_are_masked_and_what_only_looks_like_them_is_not(spark):
    masked = {
        "/unsubscribe/ann.lee+x@example.co.uk/done": "/unsubscribe/(email)/done",
        "/u/ann%40example.com": "/u/(email)",
        "/u/ann%2540example.com": "/u/(email)",
        "/u/ann%40example%2ecom": "/u/(email)",
        "/u/ann\uff20example.com": "/u/(email)",
        "/u/ann%ef%bc%a0example.com": "/u/(email)",
        "/u/ann@例え.テスト": "/u/(email)",
        "/u/ann@xn--r8jz45g.xn--zckzah": "/u/(email)",
        "/u/ann@example.com.html": "/u/(email).html",
        "/u/tel+491711234567": "/u/tel(phone)",
        "/u/phone-800%20555%200100": "/u/phone-(phone)",
        "mailto:ann@example.com": "mailto:(email)",
        "/call/+4530123456": "/call/(phone)",
        "/call/%2b1%20800%20555%200100": "/call/(phone)",
        "Called (800) 555-0100 back": "Called (phone) back",
        "/call/800-555-0100": "/call/(phone)",
    }
    kept = [
        *("/50%40off.html", "/p/123-456-7890.html", "100.200.3000"),
        *("/@ann", "/logo@2x.png", "/google+redesign/apparel", "/size+12345678", "/2025-03-01/news", "1234567.7654321"),
        *(
            "123e4567-e89b-12d3-a456-426614174000",
            "2025-03-01T10:00:00+01:00",
            "/p/114-1234567-1234567",
            "10.200.300.4",
        ),
    ]
    sound = {"time": at("10:00"), "event": "view"}
    rows = [sound | {"file": text, "visitor_id": text, "category": text} for text in (*masked, *kept)]

    cleaned = clean(spark.createDataFrame(pa.Table.from_pylist(rows, ROW)), "UTC", at("10:00"))

    found = rows_of(cleaned, "file", "visitor_id", "category")
    assert {given: text for given, _, text in found} == masked | {text: text for text in kept}
    assert {given for given, one, _ in found if one == given} == set(kept)
    assert {given for given, one, _ in found if one == sha256(given.lower().encode()).hexdigest()} == set(masked)


def test_tokens_in_paths_are_masked_and_the_ids_of_products_and_orders_are_not(spark):
    hexed, uuid = "3f9a8c1e7b6d4a2f9e8d7c6b5a4f3e2d", "123e4567-e89b-12d3-a456-426614174000"
    masked = {
        f"/reset-password/{hexed}": "/reset-password/(token)",
        f"/accounts/reset/mq/c3k2a1-{hexed}/": "/accounts/reset/mq/(token)/",
        f"/email/verify/12/{uuid}": "/email/verify/12/(token)",
        "/#/invite/x7k2_p9q-4zr": "/#/invite/(token)",
        "/unsubscribe/qwhzkdlrmxnvbtyeuaop": "/unsubscribe/(token)",
        "/checkouts/cn/z2nwlwv1cm9wzq7/thank_you": "/checkouts/cn/(token)/thank_you",
        f"/55/orders/{hexed}": "/55/orders/(token)",
        "/go/eyjhbgcioij9.eyjzdwiioiix.c2ln-x_y": "/go/(token)",
        "/(s(lit3py55t21z5v55vlm25s55))/cart.aspx": "/(token)/cart.aspx",
        "/call/015123456789": "/call/(phone)",
        "/login/ann@example.com": "/login/(email)",
    }
    kept = [
        *("/checkout/order-received/701/", "/order/confirmation/100000123456", f"/detail/{hexed}", f"/hats/{uuid}"),
        *("/dp/b08n5wrwnw", "/p/012345678905", "/hats/507f1f77bcf86cd799439011", "/presets/x7k2p9q4zr"),
        *("/help/password/how-to-reset-it-in-2-steps", "/login/index.html", "/recovery/whey-protein-500g"),
        "/donaudampfschifffahrtsgesellschaft2025",
    ]
    sound = {"visitor_id": "ann", "time": at("10:00")}
    rows = [sound | {"file": path, "page": path, "event": f"POST {path}"} for path in (*masked, *kept)]

    cleaned = clean(spark.createDataFrame(pa.Table.from_pylist(rows, ROW)), "UTC", at("10:00"))

    found = rows_of(cleaned, "file", "page", "event")
    assert {given: page for given, page, _ in found} == masked | {path: path for path in kept}
    assert [event for _, _, event in found] == [f"POST {page}" for _, page, _ in found]


def test_a_message_that_quotes_a_row_hides_them():
    assert str(UserError("It has: u1, ann@example.com, +45 30 12 34 56.")) == "It has: u1, (hidden), (hidden)."
