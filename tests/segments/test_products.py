from intentcast.segments.products import purchased_products
from tests.rows import MEANING, event, events, purchases_in, rows_of


def test_each_line_goes_to_its_own_purchase_even_if_strangers_share_an_order_id(spark):
    log = events(
        spark,
        [
            event("ann", "10:00:00", "purchase", order_id="1", value=10.0, item="a", category="hats"),
            event("ann", "10:00:01", "purchase", order_id="1", value=20.0, item="b", category="shoes"),
            event("bob", "11:00", "purchase", order_id="1", value=7.0, category="bags"),
            event("ann", "03-02 10:00", "purchase", order_id="1", value=30.0, category="socks"),
            event("cat", "09:00", "purchase", value=1.0, category="pens"),
            event("cat", "15:00", "purchase", value=2.0, category="ink"),
            event("cat", "15:00", "view", category="paper"),
        ],
    )
    purchases = purchases_in(log)

    found = purchased_products(purchases, log, MEANING).join(purchases, "purchase_id")

    assert rows_of(found, "visitor_id", "value", "category") == [
        *(("ann", 30, category) for category in ("hats", "shoes", "socks")),
        *[("bob", 7, "bags"), ("cat", 1, "pens"), ("cat", 2, "ink")],
    ]
