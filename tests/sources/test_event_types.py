from intentcast.config.event_mapping import EventMapping
from intentcast.sources.event_types import is_purchase
from tests.rows import event, events, rows_of


def test_a_purchase_is_an_outcome_event_a_view_of_an_outcome_page_or_an_order(spark):
    mapping = EventMapping(("view",), (), ("quote",), ("/thanks",))
    rows = [
        event("event", "10:00", "quote"),
        event("page", "10:00", page="/thanks"),
        event("phone", "10:00", "order", offline=True),
        event("turned away", "10:00", "REDIRECT /thanks", page="/thanks"),
        event("sorts a list", "10:00", "order"),
    ]

    assert rows_of(events(spark, rows).where(is_purchase(mapping)), "visitor_id") == [("event",), ("page",), ("phone",)]


def test_an_outcome_in_one_category_counts_any_item_of_the_basket_and_no_offline_order(spark):
    shoes = EventMapping(("view",), (), ("purchase",), outcome_categories=("shoes",), with_orders=False)
    rows = [
        event("first", "10:00", "purchase", category="Shoes"),
        event("second", "10:00", "purchase", category="hats", basket=["hats", "shoes"]),
        event("other", "10:00", "purchase", category="hats"),
        event("looked", "10:00", category="shoes"),
        event("phoned", "10:00", "order", offline=True),
    ]

    assert rows_of(events(spark, rows).where(is_purchase(shoes)), "visitor_id") == [("first",), ("second",)]
