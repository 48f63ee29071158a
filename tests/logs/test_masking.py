from hashlib import sha256

from intentcast.errors import UserError
from intentcast.logs.masking import without_contacts
from tests.rows import rows_of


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
    rows = spark.createDataFrame(
        [(text, text, text) for text in (*masked, *kept)], "given string, id string, text string"
    )

    found = rows_of(without_contacts(rows, ["id"], ["text"]), "given", "id", "text")

    assert {given: text for given, _, text in found} == masked | {text: text for text in kept}
    assert {given for given, one, _ in found if one == given} == set(kept)
    assert {given for given, one, _ in found if one == sha256(given.lower().encode()).hexdigest()} == set(masked)


def test_a_message_that_quotes_a_row_hides_them():
    assert str(UserError("It has: u1, ann@example.com, +45 30 12 34 56.")) == "It has: u1, (hidden), (hidden)."
