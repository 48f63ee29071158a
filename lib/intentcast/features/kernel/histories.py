"""A chunk of whole histories, indexed so that cuts can be placed in them and turned into examples."""

from collections.abc import Iterator
from datetime import date
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from intentcast.config.feature_spec import FeatureSpec
from intentcast.features.kernel.clock import FOREVER, MICROS_A_SECOND, day_numbers, on_the_clock
from intentcast.features.kernel.columns import Columns, is_true
from intentcast.features.kernel.features import FeatureIndex
from intentcast.features.kernel.rows import Kind, order_within_limit
from intentcast.features.kernel.spans import NONE
from intentcast.features.kernel.timeline import Timeline
from intentcast.schemas import TEXTS, TIME, Target


class Histories:
    """A table of cuts has `history`, `micros` and `day`, and any further columns, which its examples keep.

    Here `history` is a position in `keys`, which has the hashes that the rows came with.
    """

    def __init__(self, rows: pa.Table, spec: FeatureSpec, logs_begin: date) -> None:
        """`rows` has the columns of `with_flags`, in any order. `logs_begin` is the first day of the site's logs."""
        self.spec, self._logs_begin = spec, logs_begin
        encoded = rows["history"].combine_chunks().dictionary_encode()
        self.keys = encoded.dictionary.to_numpy()
        self._rows = rows.set_column(rows.schema.get_field_index("history"), "history", encoded.indices)
        events = self._of_kind(Kind.EVENT)
        self.events = Timeline(events, order_within_limit(events))

    def timeline(self, kind: Kind) -> Timeline:
        """Return the rows of a kind other than events."""
        return Timeline(self._of_kind(kind).sort_by([("history", "ascending"), ("micros", "ascending")]))

    def examples(self, cuts: pa.Table, target: Target) -> Iterator[pa.Table]:
        """Yield the cuts in batches, with their features. A cut whose look-back has no event is left out."""
        yield from self._features.added_to(self.identified(cuts), target)

    def identified(self, cuts: pa.Table) -> pa.Table:
        """Add who each cut's person was at the time, and the features that do not depend on events.

        A device's events are in every history that it has belonged to. Only the one that held at the cut keeps it.
        """
        at, people, attributes = Columns(cuts), self.timeline(Kind.PERSON), self.timeline(Kind.ATTRIBUTES)
        micros, person = at.numpy("micros"), people.between(at, "micros", -FOREVER, FOREVER).last_positions
        inside = (people.micros_at(person) <= micros) & is_true(pc.greater(people.at("until", person), micros))
        holds = inside == is_true(people.at("name", person).is_valid())

        device = self.events.at("visitor_id", self.events.between(at, "micros", -FOREVER, FOREVER).last_positions)
        alone = pa.ListArray.from_arrays(np.arange(len(cuts) + 1, dtype=np.int32), device)
        person = np.where(inside, person, NONE)
        known = attributes.at("texts", attributes.between(at, "micros", -FOREVER, micros).last_positions)
        days_logged = at.numpy("day") - day_numbers([self._logs_begin]) + 1
        columns = {
            "person_id": pc.coalesce(people.at("name", person), device),
            "linked_user": people.at("user_id", person),
            "owners": pc.coalesce(people.at("texts", person), alone.cast(TEXTS)),
            "cut": pa.array(micros, TIME),
            "attributes": known.fill_null([]),
            "clock": (on_the_clock(micros, self.spec.zone) // MICROS_A_SECOND).astype(float),
            "history_days": np.minimum(days_logged, self.spec.lookback_days).astype(float),
        }
        return pa.table(dict(zip(cuts.column_names, cuts.columns, strict=True)) | columns).filter(holds)

    @cached_property
    def _features(self) -> FeatureIndex:
        return FeatureIndex(Timeline(self.events, np.flatnonzero(~self.events.numpy("hidden"))), self.spec)

    def _of_kind(self, kind: Kind) -> pa.Table:
        return self._rows.filter(pc.equal(self._rows["kind"], kind.value))
