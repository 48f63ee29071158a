from pyspark.sql import functions as F

from intentcast.sources.channels import channel_of


def test_an_ad_click_is_paid_and_a_step_within_the_visit_is_internal(spark):
    shop = "https://shop.example.co.uk/"
    expected = {
        ("organic", f"{shop}?a=1&gclid=x", "google"): "cpc",
        (None, f"{shop}?wbraid=x", None): "cpc",
        ("social", f"{shop}?fbclid=x&gclid=", "facebook.com"): "social",
        ("organic", shop, "google"): "organic",
        ("referral", shop, "other.co.uk"): "referral",
        ("referral", None, "(not set)"): "referral",
        ("referral", "/basket", "(not set)"): "referral",
        ("referral", shop, "a." * 9000 + "org"): "referral",
        ("email", shop, "example.co.uk"): "email",
        ("referral", shop, "Checkout.Example.co.uk"): "internal",
        ("referral", "https://example.com:8443/a", "www.example.com"): "internal",
        ("referral", shop, "www.paypal.com"): "internal",
        ("internal", shop, None): "internal",
    }
    visits = spark.createDataFrame(list(expected), "medium string, url string, source string")

    rows = visits.withColumn("channel", channel_of(*map(F.col, visits.columns))).collect()

    assert {row[:3]: row.channel for row in rows} == expected
