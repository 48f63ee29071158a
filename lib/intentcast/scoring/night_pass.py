"""The kernel's work at night: one day's features and every model's scores, in one pass."""

from collections.abc import Iterator, Mapping
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from intentcast.features.kernel.clock import end_of_day
from intentcast.features.kernel.columns import is_true
from intentcast.features.kernel.histories import Histories
from intentcast.features.kernel.person_cuts import cuts_at, is_subject
from intentcast.features.kernel.session_cuts import Sessions
from intentcast.features.kernel.spans import Spans
from intentcast.models.bundle import Bundle, open_bundle
from intentcast.models.forecast import Forecast
from intentcast.schemas import FEATURES, TEXTS, TIME, Target, texts
from intentcast.scoring.level import LEVEL_COLUMNS, LevelCheck
from intentcast.scoring.packed import PACKED_COLUMNS, with_packed_features

PERSON, SESSION, LEVEL = "person", "session", "level"
"""The kinds of row in `SCORED`."""

KEPT_NUMBERS = (
    *("page_views_day", "page_views", "carts", "purchases", "pages", "earlier_visits"),
    *("basket_value", "seconds_since_cart", "past_revenue", "orders"),
)
SCORED = pa.schema(
    [
        *(texts("kind", "person_id") | {"day": pa.date32()}).items(),
        *{f"{target}_score": pa.float64() for target in Target}.items(),
        # These are of people.
        *{f"{target}_amount": pa.float64() for target in Target if target.has_revenue}.items(),
        *{"linked_user": pa.string(), "owners": TEXTS, "listed_devices": TEXTS, "cut": TIME}.items(),
        *{"seen_on": pa.date32(), "active": pa.bool_(), "traits": TEXTS}.items(),
        *{"bought_on": pa.date32(), "spent": pa.float64()}.items(),
        *dict.fromkeys(KEPT_NUMBERS, pa.float64()).items(),
        # These are of sessions.
        *(texts("session_id", "visitor_id") | {"started_micros": pa.int64(), "purchased": pa.bool_()}).items(),
        # These are of levels.
        ("target", pa.string()),
        *LEVEL_COLUMNS,
        *PACKED_COLUMNS,
    ]
)
"""A score is the model's own probability of a positive label, and is null where its target does not apply.

`traits` has only the context, such as the device. A session with no page view before its purchase has no score.
"""


def scored_examples(
    day: date, bundles: Mapping[Target, Bundle], levels: LevelCheck | None, histories: Histories
) -> Iterator[pa.Table]:
    """Yield the columns of `SCORED` for every session, and for everyone who visited in the look-back or has bought."""
    if Target.SESSION in bundles:
        viewed, unviewed = Sessions(histories).at_last_page_view()
        yield _of_kind(SESSION, histories.identified(unviewed))
        for examples in histories.examples(viewed, Target.SESSION):
            intent = open_bundle(bundles[Target.SESSION]).predict(examples.select(FEATURES.names))
            yield _of_kind(SESSION, _finished(examples).append_column("session_score", [intent]))

    # Only the customer target keeps a cut whose look-back is empty. Otherwise a person has the same features in all.
    for examples in histories.examples(cuts_at(histories, end_of_day(day, histories.spec.zone)), Target.CUSTOMER):
        rows = _finished(examples)
        for target in bundles.keys() - {Target.SESSION}:
            subject = is_subject(histories, examples, target)
            for name, values in _forecasts(examples.select(FEATURES.names).filter(subject), bundles[target]).items():
                filled = np.zeros(len(rows))
                filled[subject] = values
                rows = rows.append_column(f"{target}_{name}", pa.array(filled, mask=~subject))
        yield _of_kind(PERSON, rows)

    if levels:
        yield from (_of_kind(LEVEL, rows) for rows in levels(histories))


def _forecasts(examples: pa.Table, bundle: Bundle) -> dict[str, np.ndarray]:
    amount = Forecast.in_bundle(bundle).amount
    return {"score": open_bundle(bundle).predict(examples)} | ({"amount": amount.predict(examples)} if amount else {})


def _finished(examples: pa.Table) -> pa.Table:
    return with_packed_features(examples).drop_columns("traits").append_column("traits", _context(examples["traits"]))


def _of_kind(kind: str, rows: pa.Table) -> pa.Table:
    return rows.append_column("kind", pa.repeat(kind, len(rows)))


def _context(traits: pa.ChunkedArray) -> pa.Array:
    lists = traits.combine_chunks()
    flat, offsets = lists.values, lists.offsets.to_numpy()
    is_context = ~is_true(pc.match_substring_regex(flat.dictionary, "^(did|saw)="))
    listed = Spans(offsets[:-1], offsets[1:]).listed()
    kept = listed.where(is_context[np.asarray(flat.indices)[listed.position]])
    return kept.nest(flat.take(kept.position))
