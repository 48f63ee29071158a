"""The kernel's work at night: one day's features and both models' scores, in one pass."""

from collections.abc import Iterator, Mapping
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from intentcast.features.kernel.columns import is_true
from intentcast.features.kernel.histories import Histories
from intentcast.features.kernel.session_cuts import Sessions
from intentcast.features.kernel.spans import Spans
from intentcast.features.kernel.visitor_cuts import visitor_cuts, with_devices
from intentcast.models.bundle import Bundle, open_bundle
from intentcast.schemas import FEATURES, NUMBERS, TEXTS, TIME, Target, texts
from intentcast.scoring.packed import PACKED_COLUMNS, with_packed_features

SCORED = pa.schema(
    [
        *(texts("target", "person_id") | {"day": pa.date32(), "probability": pa.float64()}).items(),
        # These are of visitors.
        *{"linked_user": pa.string(), "owners": TEXTS, "listed_devices": TEXTS, "cut": TIME}.items(),
        *{"seen_on": pa.date32(), "active": pa.bool_(), "traits": TEXTS}.items(),
        *dict.fromkeys(NUMBERS, pa.float64()).items(),
        # These are of sessions.
        *(texts("session_id", "visitor_id") | {"started_micros": pa.int64(), "purchased": pa.bool_()}).items(),
        *PACKED_COLUMNS,
    ]
)
"""`traits` has only the context, such as the device. A session with no page view before its purchase has no score."""


def scored_examples(day: date, bundles: Mapping[Target, Bundle], histories: Histories) -> Iterator[pa.Table]:
    """Yield the columns of `SCORED` for everyone who was active in the look-back of `day`, and for every session."""
    viewed, unviewed = Sessions(histories).at_last_page_view()
    cuts = {Target.VISITOR: with_devices(histories, visitor_cuts(histories, [day])), Target.SESSION: viewed}
    yield _of_target(histories.identified(unviewed), Target.SESSION)
    for target, bundle in bundles.items():
        for examples in histories.examples(cuts[target], target):
            probability = open_bundle(bundle).predict(examples.select(FEATURES.names))
            scored = with_packed_features(examples).append_column("probability", [probability])
            yield _of_target(scored.drop_columns("traits"), target).append_column(
                "traits", _context(examples["traits"])
            )


def _of_target(rows: pa.Table, target: Target) -> pa.Table:
    return rows.append_column("target", pa.repeat(target.value, len(rows)))


def _context(traits: pa.ChunkedArray) -> pa.Array:
    lists = traits.combine_chunks()
    flat, offsets = lists.values, lists.offsets.to_numpy()
    is_context = ~is_true(pc.match_substring_regex(flat.dictionary, "^(did|saw)="))
    listed = Spans(offsets[:-1], offsets[1:]).listed()
    kept = listed.where(is_context[np.asarray(flat.indices)[listed.position]])
    return kept.nest(flat.take(kept.position))
