import unicodedata

import pytest
from pyspark.sql import functions as F

from intentcast.errors import UserError
from intentcast.sources.pages import is_among_pages, page_name, page_of


def apart(text):
    return unicodedata.normalize("NFD", text)


def test_a_pattern_matches_every_spelling_of_its_pages_and_no_other(spark):
    kitchen = ["/Küche/a", "/k%C3%BCche/", "/K%C3%9CCHE/b", apart("/küche/c"), "/ku%CC%88che/d"]
    expected = {
        **dict.fromkeys(["/küche/*", apart("/KÜCHE/*"), "/k%C3%BCche/*"], kitchen),
        "/靴": ["/%E9%9D%B4"],
        "/50% off_(a+b).html": ["/50%25%20off_(a%2Bb).html", "/50% off_(a+b).html"],
        "/caf%e9": ["/caf%E9"],
        "/checkout/order-received/*/": ["https://shop.example/checkout/order-received/701/?key=a"],
        "https://shop.example/#/thank-you": ["https://shop.example?from=mail#/thank-you?order=7"],
        "/#!/plans/*": ["/#!/plans/gold"],
        "/": ["https://shop.example/#top", "/#/"],
        "/hat.html?*": ["/hat.html", "/hat.html#/size-s"],
        "Basket": ["Basket"],
    }
    others = ["/kuche/a", "/de/küche/a", "/50x off_(a+b).html", "/hatxhtml", "/checkout/order-received/", "/#/home"]
    urls = [*dict.fromkeys(url for urls in expected.values() for url in urls), *others, None]

    pages = spark.createDataFrame([(url,) for url in urls], "url string").withColumn("page", page_of(F.col("url")))
    rows = pages.select("url", F.array(*(is_among_pages(F.col("page"), [one]) for one in expected))).collect()

    assert {one: [url for url, hits in rows if hits[place]] for place, one in enumerate(expected)} == expected


@pytest.mark.parametrize("page", ["/?step=done", "/#/cart?done=1", "/checkout#done", "/checkout;step=done"])
def test_a_page_that_only_its_query_or_anchor_sets_apart_is_refused(page):
    with pytest.raises(UserError, match=r"(?s)done.* cannot be told from .*name an event"):
        page_name(page)
