"""Defines the features of a cut. docs/architecture.md says what else a new one needs."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from intentcast.config.feature_spec import FeatureSpec
from intentcast.features.kernel.clock import MICROS_A_DAY, MICROS_A_SECOND
from intentcast.features.kernel.columns import Columns, is_true, pick
from intentcast.features.kernel.memory import MemoryIndex
from intentcast.features.kernel.products import ProductIndex
from intentcast.features.kernel.rows import CONTEXT
from intentcast.features.kernel.shop import ShopState
from intentcast.features.kernel.spans import NONE, Distinct, PositionLists, Spans, Subset
from intentcast.features.kernel.timeline import Actions, Timeline, in_own_session
from intentcast.schemas import INTERNAL_CHANNEL, Target

EVENTS_A_BATCH = 250_000
"""The cuts of one output batch have about this many events in their look-backs, which bounds the memory."""

# A cut's numbers take about as much memory as this many events.
_LEAST_EVENTS = 4
_MOST_TRAITS = 50
_RECENT_TRAITS = {"did": "event", "saw": "page"}


class FeatureIndex:
    """Indexes sorted events once, for any number of cuts."""

    def __init__(self, events: Timeline, orders: Timeline, spec: FeatureSpec, shop: ShopState) -> None:
        self.spec, self.memory = spec, MemoryIndex(orders, shop)
        self.timeline = timeline = Timeline(events, np.flatnonzero(events.codes("event") != NONE))
        self.purchases = Timeline(events, np.flatnonzero(events.numpy("is_purchase")))
        self.pauses = np.diff(timeline.numpy("micros"), prepend=0) / MICROS_A_SECOND
        self.new_visits = Subset(self.pauses > spec.gap.total_seconds())
        self.new_days = Subset(np.diff(timeline.numpy("day"), prepend=0) != 0)

        self.actions = actions = Actions(timeline)
        self.products = ProductIndex(actions, shop)
        self.views, self.carts = Subset(actions.numpy("is_view")), Subset(actions.numpy("is_cart"))
        self.distinct = {name: Distinct(actions.codes(name)) for name in ("event", "page", "visitor_id")}
        stated = {name: actions.codes(name) != NONE for name in CONTEXT}
        is_internal = np.append(is_true(pc.equal(actions.dictionary("channel"), INTERNAL_CHANNEL)), False)
        self.any_channel, self.is_internal = Subset(stated["channel"]), is_internal[actions.codes("channel")]
        stated["channel"] = stated["channel"] & ~self.is_internal
        self.stated = {name: Subset(meets) for name, meets in stated.items()}

    def added_to(self, cuts: pa.Table, target: Target) -> Iterator[pa.Table]:
        """Yield the cuts in batches, with their features. Only a customer's cut needs no event in its look-back.

        A cut has `linked_user`, and a session's also `visitor_id`, `given_session` and `started_micros`. Lists of texts
        come dictionary-encoded, so that a model looks each distinct text up only once.
        """
        look_back = self.timeline.look_back(Columns(cuts), self.spec.lookback_days)
        seeing = np.flatnonzero((look_back.sizes > 0) | (target is Target.CUSTOMER))
        batch_numbers = np.cumsum(look_back.sizes[seeing].clip(_LEAST_EVENTS)) // EVENTS_A_BATCH
        for rows in np.split(seeing, np.flatnonzero(np.diff(batch_numbers)) + 1) if len(seeing) else ():
            batch, spans = cuts.take(rows), Spans(look_back.start[rows], look_back.end[rows])
            for name, values in self._features(Columns(batch), spans, target).items():
                is_list = isinstance(values, pa.Array)
                batch = batch.append_column(
                    name, values if is_list else pa.array(values, pa.float64(), from_pandas=True)
                )
            yield batch

    def liveliness(self, cuts: Columns) -> np.ndarray:
        """Return a cheap number that rises with the chance of a purchase or a return, for importance sampling."""
        look_back = self.timeline.look_back(cuts, self.spec.lookback_days)
        acted = self.actions.within(look_back, look_back)
        hours = 24 * (cuts.numpy("micros") - self.timeline.micros_at(look_back.last_positions)) / MICROS_A_DAY
        return np.nan_to_num((1 + self.views.count(acted)) * np.sqrt((1 + self.carts.count(acted)) / (1 + hours)))

    def _features(self, cuts: Columns, look_back: Spans, target: Target) -> dict[str, np.ndarray | pa.Array]:
        """Return each feature's column. NaN stands for null."""
        timeline, actions, now = self.timeline, self.actions, cuts.numpy("micros")
        after_first = look_back.after(look_back.start)
        acted = actions.within(look_back, look_back)
        in_week, in_day = (timeline.since(look_back, cuts, now - days * MICROS_A_DAY + 1) for days in (7, 1))
        week, day = actions.within(look_back, in_week), actions.within(look_back, in_day)
        bought = self.purchases.look_back(cuts, self.spec.lookback_days)
        listed = acted.listed()
        distinct = {name: values.last_occurrences(acted, listed) for name, values in self.distinct.items()}
        steps = self._steps(cuts, look_back, acted, target)
        first_step, last_step = steps.ends()
        latest_visit = self.new_visits.last(after_first)
        last_visit = look_back.after(latest_visit - 1)
        bought_at = np.nan_to_num(self.purchases.micros_at(bought.last_positions))
        unbought = actions.within(look_back, timeline.since(look_back, cuts, bought_at + 1))
        # A model needs a step, so a customer without events gets an empty one, as old as the look-back.
        padded = steps.or_none()

        def seconds_since(events: Columns, positions: np.ndarray) -> np.ndarray:
            return (now - events.micros_at(positions)) / MICROS_A_SECOND

        def step_names(name: str) -> pa.Array:
            # A null has the code -1, and becomes the empty text.
            names = pa.concat_arrays([pa.array([""]), actions.dictionary(name)])
            codes = pick(actions.codes(name), padded.position).astype(np.int32)
            return padded.nest(pa.DictionaryArray.from_arrays(codes + 1, names))

        def active_days(spans: Spans) -> np.ndarray:
            return self.new_days.count(spans.after(spans.start)) + (spans.sizes > 0)

        step_ages = (now[padded.cut] - actions.micros_at(padded.position)) / MICROS_A_SECOND
        within_visits = np.where(self.pauses > self.spec.gap.total_seconds(), 0, self.pauses)
        return {
            "step_events": step_names("event"),
            "step_pages": step_names("page"),
            "step_categories": step_names("category"),
            "step_products": step_names("product"),
            "step_ages": padded.nest(pa.array(np.nan_to_num(step_ages, nan=86_400 * self.spec.lookback_days))),
            "traits": self._traits(cuts, acted, distinct),
            "events": acted.sizes,
            "page_views": self.views.count(acted),
            "carts": self.carts.count(acted),
            "purchases": bought.sizes,
            "pages": distinct["page"].sizes,
            "active_days": active_days(look_back),
            "devices": distinct["visitor_id"].sizes,
            "page_views_week": self.views.count(week),
            "carts_week": self.carts.count(week),
            "page_views_day": self.views.count(day),
            "carts_day": self.carts.count(day),
            "page_views_in_sequence": steps.where(actions.numpy("is_view")[steps.position]).sizes,
            "carts_in_sequence": steps.where(actions.numpy("is_cart")[steps.position]).sizes,
            "sequence_seconds": seconds_since(actions, first_step) - seconds_since(actions, last_step),
            "earlier_visits": self.new_visits.count(after_first),
            "seconds_between_visits": np.append(self.pauses, np.nan)[latest_visit],
            "seconds_since_event": seconds_since(timeline, look_back.last_positions),
            "seconds_since_first": seconds_since(timeline, look_back.first_positions),
            "seconds_since_cart": seconds_since(actions, self.carts.last(acted)),
            "seconds_since_purchase": seconds_since(self.purchases, bought.last_positions),
            "active_days_week": active_days(in_week),
            "seconds_on_site": after_first.sums(within_visits),
            "last_visit_events": actions.within(look_back, last_visit).sizes,
            "last_visit_seconds": last_visit.after(last_visit.start).sums(within_visits),
            **self.products.features(cuts, acted, listed, unbought),
            **self.memory.features(cuts),
        }

    def _steps(self, cuts: Columns, look_back: Spans, acted: Spans, target: Target) -> PositionLists:
        """Return the latest actions of the person or, for the `session` target, of the cut's own session."""
        if target is not Target.SESSION:
            return acted.last(self.spec.max_steps).listed()
        since_start = self.timeline.since(look_back, cuts, cuts.numpy("started_micros"))
        steps = in_own_session(self.actions, self.actions.within(look_back, since_start).listed(), cuts)
        return steps.last(self.spec.max_steps)

    def _traits(self, cuts: Columns, acted: Spans, distinct: dict[str, PositionLists]) -> pa.Array:
        """Return texts such as `device=mobile` and `did=begin_checkout`: the latest context, then the newest events."""
        actions, each_cut, yes = self.actions, np.arange(len(cuts)), pa.array(["yes"])
        # For each label: the cuts, their codes or `NONE`, and the dictionary of those codes.
        parts = {
            name: (each_cut, pick(actions.codes(name), stated.last(acted)), actions.dictionary(name))
            for name, stated in self.stated.items()
        }
        is_self_referred = pick(self.is_internal, self.any_channel.last(acted)) == 1
        for label, holds in {"self_referred": is_self_referred, "logged_in": cuts.codes("linked_user") != NONE}.items():
            parts[label] = each_cut, np.where(holds, 0, NONE), yes
        for label, name in _RECENT_TRAITS.items():
            newest = distinct[name].last(_MOST_TRAITS)
            parts[label] = newest.cut[::-1], actions.codes(name)[newest.position[::-1]], actions.dictionary(name)

        texts = [pc.binary_join_element_wise(label, part[2], "=") for label, part in parts.items()]
        offsets = np.cumsum([0, *map(len, texts)])
        cut = np.concatenate([cuts[codes != NONE] for cuts, codes, _ in parts.values()])
        codes = np.concatenate([codes[codes != NONE] + offsets[n] for n, (_, codes, _) in enumerate(parts.values())])
        order = np.argsort(cut, kind="stable")
        traits = pa.DictionaryArray.from_arrays(codes[order].astype(np.int32), pa.concat_arrays(texts))
        return PositionLists(cut[order], order, len(each_cut)).nest(traits)
