import random

import numpy as np
import pyarrow as pa
import pytest

from intentcast.config.feature_spec import FeatureSpec
from intentcast.features.kernel import events as kernel_events
from intentcast.features.kernel import features, stream
from intentcast.features.kernel.events import EVENT_COLUMNS
from intentcast.features.kernel.stream import example_batches
from intentcast.schemas import Target
from tests.features.kernel.reference import CONTEXT, features_of
from tests.rows import MEANING

SECOND, DAY = 1_000_000, 86_400_000_000
START = 20_000 * DAY
CUT = pa.struct(
    {"micros": pa.int64(), "day": pa.int32(), "logged_in": pa.bool_(), "started_micros": pa.int64()}
    | {"visitor_id": pa.string(), "given_session": pa.string(), "carried": pa.struct({"number": pa.int64()})}
)
ROWS = pa.schema([("bucket", pa.int64()), ("history", pa.int64()), *EVENT_COLUMNS, ("cut", CUT)])


def random_history(dice, history):
    """Events with ties, pings and pauses of exactly a gap, a day or a week, and cuts at and around them."""
    micros, events = START, []
    names = dice.choice([["ping"], ["view", "view", "cart", "scroll", "ping", "order", None]])
    for _ in range(dice.choice([0, 1, 3, 30, 150])):
        micros += dice.choices([0, 1, 40 * SECOND, 1800 * SECOND, DAY, 7 * DAY], [20, 5, 40, 10, 3, 1])[0]
        name = dice.choice(names)
        events.append(
            {"history": history, "micros": micros, "day": micros // DAY, "event": name}
            | {field: dice.choice([None, "é", "z", "internal"]) for field in ("tie_break", "category", *CONTEXT)}
            | {"page": dice.choice([None, *map(str, range(200))]), "given_session": dice.choice([None, None, "s"])}
            | {"visitor_id": None if name == "order" else dice.choice("aab")}
            | {f"is_{kind}": name == kind for kind in ("view", "cart", "ping")}
            | {"is_purchase": name == "order" or (name is None and dice.random() < 0.5)}
        )
    cuts = []
    for _ in range(6):
        at = dice.choice([START, *(event["micros"] for event in events)]) + dice.choice([-1, 0, 0, DAY, 7 * DAY])
        cuts.append(
            {"history": history, "micros": at, "day": at // DAY, "logged_in": dice.random() < 0.5}
            | {"visitor_id": dice.choice("ab"), "given_session": dice.choice([None, "s"])}
            | {"started_micros": at - dice.choice([0, 1800 * SECOND, 2 * DAY])}
        )
    return events, cuts


@pytest.mark.parametrize("target", Target)
@pytest.mark.parametrize(("seed", "small"), [(0, False), (1, False), (2, True), (3, True)])
def test_features_follow_the_manual_whatever_the_order_and_the_size_of_chunks(monkeypatch, target, seed, small):
    dice, limit = random.Random(seed), 7 if small else 2000
    spec = FeatureSpec(MEANING, lookback_days=dice.choice([9, 28]), max_steps=5 if small else 64)
    if small:
        monkeypatch.setattr(stream, "ROWS_A_CHUNK", 40)
        monkeypatch.setattr(features, "EVENTS_A_BATCH", 30)
        monkeypatch.setattr(kernel_events, "MOST_EVENTS_A_DAY", limit)
    rows, expected = [], []
    for history in range(40):
        events, cuts = random_history(dice, history)
        for cut in cuts:
            cut["carried"] = {"number": len(expected)}
            expected.append(features_of(cut, events, target, spec, limit))
        rows += [row | {"bucket": history // 2} for row in (*events, *({"history": history, "cut": c} for c in cuts))]
    dice.shuffle(rows)
    rows.sort(key=lambda row: row["bucket"])

    batches = example_batches(target, spec, {}, pa.Table.from_pylist(rows, ROWS).to_batches(17))

    found = sorted(((row.pop("number"), row) for batch in batches for row in batch.to_pylist()), key=lambda x: x[0])
    assert found == [(number, row) for number, row in enumerate(expected) if row]
    assert 100 < len(found) < len(expected)


def page_views(history, micros):
    given = dict.fromkeys(["bucket", "history"], np.full(len(micros), history)) | {
        "micros": micros,
        "day": micros // DAY,
    }
    given |= {name: pa.repeat(text, len(micros)) for name, text in {"event": "view", "visitor_id": "a"}.items()}
    given |= {name: np.full(len(micros), name == "is_view") for name in ROWS.names if name.startswith("is_")}
    return pa.record_batch([given.get(field.name, pa.nulls(len(micros), field.type)) for field in ROWS], ROWS)


def cut_on(history, day):
    cut = {"micros": START + (day + 1) * DAY - 1, "day": 20_000 + day, "logged_in": False, "carried": {"number": day}}
    return pa.RecordBatch.from_pylist([{"bucket": history, "history": history, "cut": cut}], ROWS)


@pytest.mark.parametrize("people", [1, 200])
def test_two_million_events_are_never_held_at_once_even_if_they_are_one_persons(people):
    held = []

    def batches():
        for number in range(200):
            history = number % people
            if number < people:
                yield cut_on(history, 9)
            yield page_views(history, START + np.arange(10_000) * (DAY // 1000) + number)
            held.append(pa.total_allocated_bytes())

    before = pa.total_allocated_bytes()
    found = pa.Table.from_batches(example_batches(Target.VISITOR, FeatureSpec(MEANING), {}, batches()))

    assert found["events"].to_pylist() == ([20_000] if people == 1 else [10_000] * 200)
    assert max(held) - before < 200 * page_views(0, np.arange(10_000)).nbytes / 5


def test_no_rows_and_events_without_cuts_give_no_examples():
    for batches in ([], [page_views(0, np.arange(3))], [cut_on(0, 0)]):
        assert list(example_batches(Target.VISITOR, FeatureSpec(MEANING), {}, batches)) == []


def test_an_added_column_is_computed_from_the_finished_features():
    added = {"twice": lambda examples: 2 * examples["page_views"].to_numpy()}
    rows = [page_views(0, START + np.arange(3) * DAY), cut_on(0, 1), cut_on(0, 2)]

    found = pa.Table.from_batches(example_batches(Target.VISITOR, FeatureSpec(MEANING), added, rows))

    assert found["twice"].to_pylist() == [4, 6]
