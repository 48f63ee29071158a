from intentcast.features.popularity import order_counts
from tests.rows import MEANING, event, events, purchases_in, rows_of


def test_an_order_counts_once_for_each_of_its_products_and_categories_on_its_first_day(spark):
    def line(who, time, order, name, **fields):
        return event(who, time, "purchase", order_id=order, item_name=name, **fields)

    log = events(
        spark,
        [
            *[line("ann", "10:00", "A", "Cap", category="hats"), line("ann", "10:00", "A", "Hat", category="hats")],
            *[
                line("ann", "10:05", "A", "Cap", category="hats"),
                line("ann", "03-02 10:00", "A", "Cap", category="hats"),
            ],
            line("bob", "11:00", None, "Cap", basket=["hats", "bags"]),
            event("cat", "12:00", item_name="Cap", category="hats"),
        ],
    )

    found = order_counts(log, purchases_in(log), MEANING)

    assert rows_of(found, "name", "orders") == [
        *[("category=bags", 1), ("category=hats", 2)],
        *[("orders", 2), ("product=Cap", 2), ("product=Hat", 1)],
    ]
