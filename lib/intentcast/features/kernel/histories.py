"""A chunk of whole histories, indexed so that cuts can be placed in them and turned into examples."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from intentcast.config.feature_spec import FeatureSpec
from intentcast.features.kernel.clock import FOREVER, MICROS_A_SECOND, on_the_clock
from intentcast.features.kernel.columns import Columns, is_true
from intentcast.features.kernel.features import FeatureIndex
from intentcast.features.kernel.rows import Kind, order_within_limit
from intentcast.features.kernel.shop import ShopState
from intentcast.features.kernel.spans import NONE
from intentcast.features.kernel.timeline import Timeline
from intentcast.schemas import TEXTS, TIME, USER_MARK, WITHOUT_DEVICE, Target


class Histories:
    """A table of cuts has `history`, `micros` and `day`, and any further columns, which its examples keep.

    Here `history` is a position in `keys`, which has the hashes that the rows came with.
    """

    def __init__(self, rows: pa.Table, spec: FeatureSpec, shop: ShopState) -> None:
        """`rows` has the columns of `with_flags`, in any order."""
        self.spec, self._shop = spec, shop
        encoded = rows["history"].combine_chunks().dictionary_encode()
        self.keys = encoded.dictionary.to_numpy()
        self._rows = rows.set_column(rows.schema.get_field_index("history"), "history", encoded.indices)
        events = self._of_kind(Kind.EVENT)
        self.events = Timeline(events, order_within_limit(events))
        self._timelines: dict[Kind, Timeline] = {}

    def timeline(self, kind: Kind) -> Timeline:
        """Return the rows of a kind other than events."""
        if kind not in self._timelines:
            keys = [(name, "ascending") for name in ("history", "micros", "name", "amount")]
            self._timelines[kind] = Timeline(self._of_kind(kind).sort_by(keys))
        return self._timelines[kind]

    @cached_property
    def visits(self) -> Timeline:
        """The events that happened on the site."""
        return Timeline(self.events, np.flatnonzero(~self.events.numpy("offline")))

    @cached_property
    def orders(self) -> Timeline:
        """The purchases that features may count."""
        rows = self.timeline(Kind.ORDER)
        return Timeline(rows, np.flatnonzero(rows.numpy("is_purchase")))

    def examples(self, cuts: pa.Table, target: Target) -> Iterator[pa.Table]:
        """Yield the cuts in batches, with their features. A cut that `target` cannot see anything from is left out."""
        yield from self.features.added_to(self.identified(cuts), target)

    def identified(self, cuts: pa.Table) -> pa.Table:
        """Add who each cut's person was at the time, and the features that do not depend on events.

        A device's events are in every history that it has belonged to. Only the one that held at the cut keeps it.
        """
        at, people, attributes = Columns(cuts), self.timeline(Kind.PERSON), self.timeline(Kind.ATTRIBUTES)
        micros = at.numpy("micros")
        is_person = is_true(people.at("name", self._last(people, at, FOREVER)).is_valid())
        latest = self._last(people, at, micros)
        inside = people.number_at("until", latest) > micros
        person = np.where(inside, latest, NONE)

        # A history that is no person's is one device's, or holds the orders of a user who has no device.
        orders = self.timeline(Kind.ORDER)
        order = self._last(orders, at, FOREVER)
        device = pc.coalesce(
            self.events.at("visitor_id", self._last(self.events, at, FOREVER)), orders.at("visitor_id", order)
        )
        user = pc.if_else(device.is_null(), orders.at("user_id", order), None)
        owner = pc.coalesce(device, pc.binary_join_element_wise(USER_MARK, user, ""))
        alone = pa.ListArray.from_arrays(np.arange(len(cuts) + 1, dtype=np.int32), owner)
        columns = {
            "person_id": pc.coalesce(
                people.at("name", person), device, pc.binary_join_element_wise(WITHOUT_DEVICE, user, "")
            ),
            "linked_user": pc.coalesce(people.at("user_id", person), user),
            "owners": pc.coalesce(people.at("texts", person), alone.cast(TEXTS)),
            "cut": pa.array(micros, TIME),
            "attributes": attributes.at("texts", self._last(attributes, at, micros)).fill_null([]),
            "clock": (on_the_clock(micros, self.spec.zone) // MICROS_A_SECOND).astype(float),
            "history_days": self._shop.days_logged(at.numpy("day")).clip(max=self.spec.lookback_days).astype(float),
        }
        return pa.table(dict(zip(cuts.column_names, cuts.columns, strict=True)) | columns).filter(inside == is_person)

    @cached_property
    def features(self) -> FeatureIndex:
        seen = Timeline(self.events, np.flatnonzero(~self.events.numpy("hidden")))
        return FeatureIndex(seen, self.timeline(Kind.ORDER), self.spec, self._shop)

    @staticmethod
    def _last(rows: Timeline, cuts: Columns, micros: np.ndarray | int) -> np.ndarray:
        return rows.between(cuts, "micros", -FOREVER, micros).last_positions

    def _of_kind(self, kind: Kind) -> pa.Table:
        return self._rows.filter(pc.equal(self._rows["kind"], kind.value))
