import random
from dataclasses import replace
from datetime import date

import numpy as np
import pyarrow as pa
import pytest

from intentcast.config.feature_spec import FeatureSpec
from intentcast.features.kernel import features, rows, stream
from intentcast.features.kernel.person_cuts import person_cuts
from intentcast.features.kernel.rows import ROW, Kind
from intentcast.features.kernel.shop import ORDER_COUNTS, ShopState
from intentcast.features.kernel.stream import run_kernel
from intentcast.schemas import FEATURES, UNDATED, Target
from tests.features.kernel.reference import CONTEXT, features_of
from tests.rows import MEANING

SECOND, DAY = 1_000_000, 86_400_000_000
START = 20_000 * DAY
CUT = pa.schema(
    {"history": pa.int32(), "micros": pa.int64(), "day": pa.int32(), "started_micros": pa.int64()}
    | {"visitor_id": pa.string(), "given_session": pa.string(), "number": pa.int64()}
)
FROM_EVENTS = pa.schema(field for field in FEATURES if field.name not in ("attributes", "clock", "history_days"))
SUMS = ("seconds_on_site", "last_visit_seconds")


def numbered(day):
    return date.fromordinal(UNDATED.toordinal() + 20_000 + day)


def random_shop(dice):
    names = ["orders", *(f"product={n}" for n in range(12)), "category=é", "category=z"]
    counts = [
        {"name": name, "orders": dice.randrange(9), "day": numbered(day)} for name in names for day in (-28, -1, 0, 8)
    ]
    return ShopState(
        numbered(-20), pa.Table.from_pylist(counts, ORDER_COUNTS), {"EUR": (numbered(1), 1.25)}, numbered(-400)
    )


def random_orders(dice, history):
    """Purchases and refunds, at the edges of the month and the quarter, and before and after the cuts."""
    days = dice.sample([-400, -91, -90.5, -28, -27, -1, -0.75, 0, 1, 7, 9], dice.choice([0, 1, 6]))
    return [
        {"history": history, "kind": Kind.ORDER, "micros": START + int(day * DAY), "day": 20_000 + int(day // 1)}
        | {"name": dice.choice([None, "a", "a", "b"])}
        | dice.choice(
            [{"is_purchase": True, "amount": dice.choice([None, 20.5, 90])}] * 3
            + [{"is_purchase": False, "amount": -30}]
        )
        for day in days
    ]


def random_history(dice, history):
    """Events with ties, pings and pauses of exactly a gap, a day or a week, and cuts at and around them."""
    micros, events = START, []
    names = dice.choice(
        [["ping"], ["view", "view", "cart", "cart", "remove", "checkout", "scroll", "ping", "order", None]]
    )
    for _ in range(dice.choice([0, 1, 3, 30, 150])):
        micros += dice.choices([0, 1, 40 * SECOND, 1800 * SECOND, DAY, 7 * DAY], [20, 5, 40, 10, 3, 1])[0]
        name = dice.choice(names)
        events.append(
            {"history": history, "kind": Kind.EVENT, "micros": micros, "day": micros // DAY, "event": name}
            | {field: dice.choice([None, "é", "z", "internal"]) for field in ("tie_break", "category", *CONTEXT)}
            | {"page": dice.choice([None, *map(str, range(200))]), "given_session": dice.choice([None, None, "s"])}
            | {"visitor_id": None if name == "order" else dice.choice("aab")}
            | {"product": dice.choice([None, *map(str, range(15))]), "currency": dice.choice([None, "EUR", "XXX"])}
            | {field: dice.choice([None, -1, 0, 9.5, 40]) for field in ("price", "amount")}
            | {"offline": False, "hidden": False}
            | {f"is_{kind}": name == kind for kind in ("view", "cart", "ping")}
            | {"is_purchase": name == "order" or (name is None and dice.random() < 0.5)}
        )
    cuts = []
    for _ in range(6):
        at = dice.choice([START, *(event["micros"] for event in events)]) + dice.choice([-1, 0, 0, DAY, 7 * DAY])
        cuts.append(
            {"history": history, "micros": at, "day": at // DAY, "logged_in": history % 2 == 1}
            | {"visitor_id": dice.choice("ab"), "given_session": dice.choice([None, "s"])}
            | {"started_micros": at - dice.choice([0, 1800 * SECOND, 2 * DAY])}
        )
    return events, cuts


@pytest.mark.parametrize("target", [Target.VISITOR, Target.SESSION, Target.CUSTOMER])
@pytest.mark.parametrize(("seed", "small"), [(0, False), (1, False), (2, True), (3, True)])
def test_features_follow_the_manual_whatever_the_order_and_the_size_of_chunks(monkeypatch, target, seed, small):
    dice, limit = random.Random(seed), 7 if small else 2000
    mapping = replace(MEANING, pings=("ping",), cart_removals=("remove",), cart_views=("checkout",))
    shop = random_shop(dice)
    spec = FeatureSpec(mapping, lookback_days=dice.choice([9, 28]), max_steps=5 if small else 64)
    if small:
        monkeypatch.setattr(stream, "ROWS_A_CHUNK", 40)
        monkeypatch.setattr(features, "EVENTS_A_BATCH", 30)
        monkeypatch.setattr(rows, "MOST_EVENTS_A_DAY", limit)
    given, cuts_of, expected = [], {}, []
    for history in range(40):
        events, cuts_of[history] = random_history(dice, history)
        orders = random_orders(dice, history)
        for cut in cuts_of[history]:
            cut["number"] = len(expected)
            expected.append(features_of(cut, events, orders, target, spec, shop, limit))
        person = {"history": history, "kind": Kind.PERSON, "micros": 0, "until": 2 * START, "name": "a", "user_id": "u"}
        given += [row | {"bucket": history // 2} for row in (*events, *orders, *[person] * (history % 2))]
    dice.shuffle(given)
    given.sort(key=lambda row: row["bucket"])

    def work(histories):
        cuts = [cut | {"history": place} for place, key in enumerate(histories.keys) for cut in cuts_of[key]]
        return histories.examples(pa.Table.from_pylist(cuts, CUT), target)

    output = FROM_EVENTS.append(CUT.field("number"))
    batches = run_kernel(work, output, spec, shop, pa.Table.from_pylist(given, ROW).to_batches(17))

    found = sorted(((row.pop("number"), row) for batch in batches for row in batch.to_pylist()), key=lambda x: x[0])
    present = {row["history"] for row in given}
    expected = [(number, row) for number, row in enumerate(expected) if row and number // 6 in present]
    assert [number for number, _ in found] == [number for number, _ in expected]
    for (_, row), (_, wanted) in zip(found, expected, strict=True):
        # Sums are kept to four decimals.
        assert row == wanted | {name: pytest.approx(wanted[name], abs=1e-3) for name in SUMS}
    assert 100 < len(found) < 240 or target is Target.CUSTOMER


def page_views(history, micros, page="/"):
    same = {"bucket": history, "history": history, "kind": 0, "event": "view", "visitor_id": "a", "page": page}
    same |= dict.fromkeys(("offline", "is_purchase", "hidden"), False)
    given = {name: pa.repeat(value, len(micros)) for name, value in same.items()} | {
        "micros": micros,
        "day": micros // DAY,
    }
    return pa.record_batch([given.get(field.name, pa.nulls(len(micros), field.type)) for field in ROW], ROW)


def visitors_on(day, batches):
    def work(histories):
        return histories.examples(person_cuts(histories, [numbered(day)]), Target.VISITOR)

    return pa.Table.from_batches(
        run_kernel(work, FEATURES, FeatureSpec(MEANING), ShopState(UNDATED), batches), FEATURES
    )


@pytest.mark.parametrize("people", [1, 200])
def test_two_million_events_are_never_held_at_once_even_if_they_are_one_persons(people):
    held = []

    def batches():
        for number in range(200):
            yield page_views(number % people, START + np.arange(10_000) * (DAY // 1000) + number)
            held.append(pa.total_allocated_bytes())

    before = pa.total_allocated_bytes()
    found = visitors_on(9, batches())

    assert found["events"].to_pylist() == ([20_000] if people == 1 else [10_000] * 200)
    assert max(held) - before < 200 * page_views(0, np.arange(10_000)).nbytes / 5


def test_no_rows_and_events_outside_the_look_back_give_no_examples():
    for batches in ([], [page_views(0, np.arange(3))], [page_views(0, np.array([START + DAY]))]):
        assert len(visitors_on(0, batches)) == 0


def test_a_long_name_is_cut_to_200_characters():
    found = visitors_on(0, [page_views(0, np.array([START]), "é" * 300)])

    assert found["step_pages"].to_pylist() == [["é" * 200]]
