from hashlib import sha256

import pytest

from intentcast.activation.contacts import e164, normalised
from intentcast.activation.destinations import DESTINATIONS
from intentcast.config.site import Export
from intentcast.sources.customers import CONTACT_DETAILS


def sha(text):
    return sha256(text.encode()).hexdigest()


def cells(spark, destination, phone_country=None, **details):
    columns = ("user_id", *CONTACT_DETAILS)
    contacts = spark.createDataFrame(
        [[details.get(name) for name in columns]], ",".join(f"{n} string" for n in columns)
    )
    row = normalised(contacts, phone_country).select(*DESTINATIONS[destination].cells(Export()).values()).collect()[0]
    return dict(zip(DESTINATIONS[destination].cells(Export()), row, strict=True))


def test_each_platform_gets_the_hash_of_its_own_spelling(spark):
    details = {"email": "Cloudy.SanFrancisco+shopping@gmail.com", "phone": "+1 (800) 555-0100", "first_name": "Zoë"}

    assert cells(spark, "google", **details) == {
        "Email": sha("cloudysanfrancisco@gmail.com"),
        "Phone": sha("+18005550100"),
        **dict.fromkeys(["First Name", "Last Name", "Country", "Zip"]),
    }
    assert cells(spark, "meta", **details) == {
        "email": sha("cloudy.sanfrancisco+shopping@gmail.com"),
        "phone": sha("18005550100"),
    }


def test_only_gmail_loses_its_dots_and_an_address_goes_whole_with_country_and_zip_unhashed(spark):
    address = {"first_name": "Zoë", "last_name": "Li", "country": "United States", "zip": "2134"}

    found = cells(spark, "google", email="Z <Z.Li+a@example.com>", phone="617-555-0100", **address)

    assert list(found.values()) == [
        sha("z.li+a@example.com"),
        sha("+16175550100"),
        sha("zoë"),
        sha("li"),
        "US",
        "02134",
    ]


def test_shopifys_apostrophes_are_no_part_of_a_zip_or_a_number(spark):
    found = cells(spark, "google", first_name="A", last_name="B", country="US", zip="'07030", phone="'+12015550101")

    assert (found["Zip"], found["Phone"]) == ("07030", sha("+12015550101"))


def test_a_hash_is_not_hashed_again_and_what_is_no_address_is_not_hashed_at_all(spark):
    assert cells(spark, "meta", email=sha("a").upper(), phone="none given") == {"email": sha("a"), "phone": None}
    assert cells(spark, "meta", email="a@example.com; b@example.com")["email"] is None


@pytest.mark.parametrize(("country", "number"), [(None, "496641234567"), ("AUT", "436641234567"), ("Österreich", None)])
def test_the_sites_country_completes_a_number_only_where_the_customer_has_none(spark, country, number):
    assert cells(spark, "meta", "de", phone="0664 1234567", country=country)["phone"] == (number and sha(number))


@pytest.mark.parametrize(
    ("text", "country", "number"),
    [
        ("030 901820", "DE", "+4930901820"),
        ("+49 (0)30 901820", "US", "+4930901820"),
        ("0049 30 901820", None, "+4930901820"),
        ("18005550100.0", "US", "+18005550100"),
        ("030 901820", None, None),
        ("555-0100", "US", None),
        ("4.91512e+11", "DE", None),
        ("447911123456", "US", None),
    ],
)
def test_a_number_is_completed_only_where_that_is_no_guess(text, country, number):
    assert e164(text, country) == number
