"""Each counterfactual is compared with the features that the kernel computes from events that really differ."""

from dataclasses import replace
from datetime import date, timedelta

import pyarrow as pa
import pytest

from intentcast.config.feature_spec import FeatureSpec
from intentcast.features.kernel.clock import MICROS_A_DAY, MICROS_A_SECOND, day_numbers, end_of_day
from intentcast.features.kernel.person_cuts import cuts_at
from intentcast.features.kernel.rows import ROW, Kind
from intentcast.features.kernel.shop import ORDER_COUNTS, ShopState
from intentcast.features.kernel.stream import run_kernel
from intentcast.models.amount import Amount
from intentcast.models.rule import INPUTS, Rule
from intentcast.schemas import FEATURES, Target
from intentcast.scoring.facts import ReasonContext, facts_of
from intentcast.scoring.reasons import reasons
from tests.rows import MEANING

NIGHT = date(2025, 3, 20)
SPEC = FeatureSpec(replace(MEANING, cart_views=("begin_checkout",)))
SOLD = [{"name": name, "orders": 5, "day": date(2025, 3, 1)} for name in ("orders", "product=Hat", "category=Hats")]
SHOP = ShopState(date(2024, 1, 1), pa.Table.from_pylist(SOLD, ORDER_COUNTS))


def step(days_ago, second, event="view", page="/", product=None, price=None, category=None):
    """An event some seconds after noon. The night's own day is 1 day ago, as seen from the next morning."""
    day = int(day_numbers([NIGHT])[0]) + 1 - days_ago
    at = {"day": day, "micros": day * MICROS_A_DAY + (12 * 3600 + second) * MICROS_A_SECOND}
    about = {"event": event, "page": page, "product": product, "price": price, "amount": price, "category": category}
    return (
        at | about | {"kind": Kind.EVENT, "visitor_id": "ann", "offline": False, "hidden": False, "is_purchase": False}
    )


def order(days_ago, value, second=0):
    """The rows of an order from the orders file."""
    event = step(days_ago, second, "order", None) | {"offline": True, "is_purchase": True}
    return [event, event | {"kind": Kind.ORDER, "amount": value}]


def example_of(rows):
    def work(histories):
        return histories.examples(cuts_at(histories, end_of_day(NIGHT, "UTC")), Target.CUSTOMER)

    batch = pa.RecordBatch.from_pylist([row | {"bucket": 0, "history": 0} for row in rows], ROW)
    return pa.Table.from_batches(run_kernel(work, FEATURES, SPEC, SHOP, iter([batch])), FEATURES)


def asked(target):
    return ReasonContext(SPEC, target, "purchase", NIGHT + timedelta(1))


def counterfactuals(rows, target):
    facts = facts_of(example_of(rows), asked(target))
    return {text: one for some in facts for text, one in zip(some.texts, some.without.to_pylist(), strict=True)}


def differences(edited, rows):
    """The features in which a counterfactual differs from the example of these rows."""

    def plain(name, value):
        if name == "traits":
            return sorted(value)
        return None if value is None or value != value else value

    (real,) = example_of(rows).to_pylist()
    return {name for name in FEATURES.names if plain(name, real[name]) != pytest.approx(plain(name, edited[name]))}


def said(model, rows, target=Target.VISITOR, amount=None):
    return reasons(model, example_of(rows), asked(target), amount)[0].to_pylist()[0]


HOME = [step(1, 0), step(1, 100)]
HAT = [step(1, 10), step(1, 11, "view_item", "/", "Hat", 20, "Hats")]
SOCK = [step(1, 20), step(1, 21, "view_item", "/", "Sock", 4, "Socks/")]
BASKET = [
    *(step(1, 30 + n, "cart", "/", name, 40.0 + n) for n, name in enumerate(["Cap", "Mug", "Zip Hoodie"])),
    step(1, 40, "begin_checkout", price=128),
]
ORDERS = [row for days in (100, 70, 40) for row in order(days, 50.0)]


@pytest.mark.parametrize(
    ("text", "rows", "without"),
    [
        ("has Zip Hoodie and 2 more products in the basket, worth 128", HOME + BASKET, HOME),
        ("has products in the basket, worth 4.50", [*HOME, step(1, 5, "cart", price=4.5) | {"price": None}], HOME),
        ("looked at Hat yesterday", HOME + HAT, HOME),
        ("looked at Sock yesterday, and at other products", HOME + HAT + SOCK, HOME),
        ("looked at Hat yesterday", [*HOME, HAT[1], step(1, 11) | {"tie_break": "later"}], HOME),
        ("looked at Hats yesterday", HOME + HAT, HOME),
        ("bought 3 times, most recently 40 days ago", HOME + ORDERS, HOME),
    ],
)
def test_a_visitors_counterfactual_is_the_example_of_someone_who_never_did_it(text, rows, without):
    assert differences(counterfactuals(rows, Target.VISITOR)[text], without) == set()


def test_emptying_the_basket_leaves_the_carts_that_were_bought_and_only_the_prices_are_not_adjusted():
    bought = [step(3, 0), step(3, 5, "cart", "/", "Hat", 20), *order(3, 20.0, second=9), *HOME]

    edited = counterfactuals([*bought, BASKET[0]], Target.VISITOR)["has Cap in the basket, worth 40"]

    assert differences(edited, bought) == {"mean_price", "last_price"}


@pytest.mark.parametrize(
    ("text", "instead"),
    [
        ("has placed 3 orders", {40: 50.0}),
        ("has spent 150", {100: 25.0, 70: 25.0, 40: 25.0}),
        ("has ordered every 30 days on average", {160: 50.0, 100: 50.0, 40: 50.0}),
        ("ordered 40 days ago", {191: 50.0, 161: 50.0, 131: 50.0}),
    ],
)
def test_a_customer_without_events_has_only_facts_about_orders(text, instead):
    found = counterfactuals(ORDERS, Target.CUSTOMER)

    assert len(found) == 4
    assert differences(found[text], [row for days, value in instead.items() for row in order(days, value)]) == set()


def test_orders_from_a_file_are_no_visits_and_moving_them_back_leaves_the_empty_step():
    found = counterfactuals([*order(9, 30.0), *order(2, 30.0), *order(2, 5.0, second=600)], Target.CUSTOMER)

    assert set(found) == {"has placed 3 orders", "has spent 65", "ordered 2 days ago"}
    moved = [*order(100, 30.0), *order(93, 30.0), *order(93, 5.0, second=600)]
    assert differences(found["ordered 2 days ago"], moved) == set()


@pytest.mark.parametrize(
    ("text", "instead"),
    [
        ("last visited 5 days ago", [step(1, 0), *ORDERS[:2]]),
        ("visited on only one day of the last 28", [step(6, 0), step(5, 0), *ORDERS[:2]]),
        ("viewed only one page", [*(step(5, -30 * n) for n in range(5)), *ORDERS[:2]]),
    ],
)
def test_a_counterfactual_for_churn_supplies_what_is_lacking(text, instead):
    assert differences(counterfactuals([step(5, 0), *ORDERS[:2]], Target.CHURN)[text], instead) == set()


def test_the_reasons_for_churn_are_those_without_which_a_return_would_be_likelier():
    returns = Rule(inputs=(*INPUTS[Target.CHURN], "days_since_order"), intercept=0, weights=(-0.5, 1, 0, -0.1))
    keen = [step(days, second) for days in (2, 1) for second in (0, 9)]

    assert said(returns, [step(5, 0), *ORDERS[:2]], Target.CHURN) == [
        "last visited 5 days ago",
        "visited on only one day of the last 28",
        "has not ordered for 99 days",
    ]
    assert said(returns, keen, Target.CHURN) == []


def test_spend_is_a_customers_reason_only_if_a_score_goes_by_it():
    buys = Rule(inputs=INPUTS[Target.CUSTOMER], intercept=0, weights=(0, 1, 0))
    amount = Amount(weights={"order_value": 1}, intercept=0, highest=1e6)

    assert said(buys, ORDERS, Target.CUSTOMER) == ["has placed 3 orders"]
    assert said(buys, ORDERS, Target.CUSTOMER, amount) == ["has placed 3 orders", "has spent 150"]


def test_the_basket_and_one_product_lead_stronger_reasons_but_only_if_they_lower_the_score():
    rows = [*HOME, *(step(1, 50 + n) for n in range(6)), *HAT, *BASKET]

    assert said(Rule(weights=(-1, 1, 0.1)), rows) == [
        "has Zip Hoodie and 2 more products in the basket, worth 128",
        "looked at Hat yesterday",
        "visited yesterday",
    ]
    assert said(Rule(weights=(-1, 0, 0)), rows) == ["visited yesterday"]


def test_a_count_of_pages_names_a_product_or_else_a_category_where_one_is_known():
    many, by_pages = [step(1, 50 + n) for n in range(30)], Rule(weights=(0, 1, 0))
    unnamed = [HAT[0], HAT[1] | {"product": None}]

    assert said(by_pages, many) == ["viewed 30 pages"]
    assert said(by_pages, HAT + many) == ["looked at Hat yesterday, among 31 pages"]
    assert said(by_pages, unnamed + many) == ["looked at Hats yesterday, among 31 pages"]
    assert "looked at a product yesterday" not in counterfactuals(unnamed + many, Target.VISITOR)


def test_a_site_whose_cart_event_starts_a_quote_has_no_basket():
    spec = FeatureSpec(replace(MEANING, carts=("start_quote",)))
    quoted = example_of([*HOME, BASKET[0]])

    kinds = {
        some.kinds
        for some in facts_of(quoted, replace(asked(Target.VISITOR), spec=spec))
        if isinstance(some.kinds, str)
    }

    assert 'did "start quote"' in kinds
    assert "has products in the basket" not in kinds
