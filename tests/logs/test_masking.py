from hashlib import sha256

import pyarrow as pa

from intentcast.errors import UserError
from intentcast.logs.cleaning import clean
from intentcast.logs.rows import ROW
from tests.rows import at, rows_of


def test_addresses_and_numbers_are_masked_and_what_only_looks_like_them_is_not(spark):
    masked = {
        "/unsubscribe/ann.lee+x@example.co.uk/done": "/unsubscribe/(email)/done",
        "/u/ann%40example.com": "/u/(email)",
        "/u/ann%2540example.com": "/u/(email)",
        "/u/ann%40example%2ecom": "/u/(email)",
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


def test_a_message_that_quotes_a_row_hides_them():
    assert str(UserError("It has: u1, ann@example.com, +45 30 12 34 56.")) == "It has: u1, (hidden), (hidden)."
