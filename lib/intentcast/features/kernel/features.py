"""Defines the features of a cut. A new feature is one entry here and one in `schemas.FEATURES`."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from intentcast.config.feature_spec import FeatureSpec
from intentcast.features.kernel.events import CONTEXT, sorted_and_limited
from intentcast.features.kernel.spans import NONE, Distinct, PositionLists, Spans, Subset
from intentcast.features.kernel.timeline import MICROS_A_SECOND, Actions, Columns, Timeline
from intentcast.schemas import FEATURES, INTERNAL_CHANNEL, Target

COMPUTED = pa.schema(field for field in FEATURES if field.name not in ("attributes", "clock", "history_days"))
"""The features that depend on events."""

EVENTS_A_BATCH = 250_000
"""The cuts of one output batch have about this many events in their look-backs, which bounds the memory."""

_MOST_TRAITS = 50
_DAY = 86_400 * MICROS_A_SECOND


def with_features(cuts: pa.Table, events: pa.Table, target: Target, spec: FeatureSpec) -> Iterator[pa.Table]:
    """Yield the cuts in batches, with the columns of `COMPUTED` added. A cut with an empty look-back is left out.

    Both tables have an integer `history`, which says whose events a cut sees, and may be in any order. `events` has
    `EVENT_COLUMNS`. `cuts` has `micros`, `day` and `logged_in`. A session's cut also has `visitor_id`, `given_session`
    and `started_micros`.
    """
    histories = _Histories(sorted_and_limited(events), target, spec)
    sizes = histories.timeline.look_back(Columns(cuts), spec.lookback_days).sizes
    cuts, batch_numbers = cuts.filter(sizes > 0), np.cumsum(sizes[sizes > 0]) // EVENTS_A_BATCH
    for start, count in zip(*np.unique(batch_numbers, return_index=True, return_counts=True)[1:], strict=True):
        batch = cuts.slice(start, count)
        features = histories.features(Columns(batch))
        for field in COMPUTED:
            batch = batch.append_column(field, pa.array(features[field.name], field.type, from_pandas=True))
        yield batch


class _Histories:
    """Indexes sorted events once, for any number of cuts."""

    def __init__(self, events: pa.Table, target: Target, spec: FeatureSpec) -> None:
        self.target, self.spec = target, spec
        self.timeline = timeline = Timeline(events.filter(events["event"].is_valid()))
        self.purchases = Timeline(events.filter(events["is_purchase"]))
        self.pauses = np.diff(timeline.numpy("micros"), prepend=0) / MICROS_A_SECOND
        self.new_visits = Subset(self.pauses > spec.gap.total_seconds())
        self.new_days = Subset(np.diff(timeline.numpy("day"), prepend=0) != 0)

        self.actions = actions = Actions(timeline)
        self.views, self.carts = Subset(actions.numpy("is_view")), Subset(actions.numpy("is_cart"))
        self.distinct = {name: Distinct(actions.arrow(name)) for name in ("event", "page", "visitor_id")}
        stated = {name: _is_true(actions.arrow(name).is_valid()) for name in CONTEXT}
        self.any_channel = Subset(stated["channel"])
        stated["channel"] = _is_true(pc.not_equal(actions.arrow("channel"), INTERNAL_CHANNEL))
        self.stated = {name: Subset(meets) for name, meets in stated.items()}

    def features(self, cuts: Columns) -> dict[str, np.ndarray | pa.Array]:
        """Return each column of `COMPUTED`. NaN stands for null."""
        timeline, actions, now = self.timeline, self.actions, cuts.numpy("micros")
        look_back = timeline.look_back(cuts, self.spec.lookback_days)
        after_first = Spans(look_back.start + 1, look_back.end)
        acted = actions.within(look_back, look_back)
        week, day = (actions.within(look_back, timeline.since(look_back, cuts, now - n * _DAY + 1)) for n in (7, 1))
        bought = self.purchases.look_back(cuts, self.spec.lookback_days)
        listed = acted.listed()
        distinct = {name: values.last_occurrences(acted, listed) for name, values in self.distinct.items()}
        steps = self._steps(cuts, look_back, acted)
        first_step, last_step = steps.ends()
        latest_visit = self.new_visits.last(after_first)

        def seconds_since(events: Columns, positions: np.ndarray) -> np.ndarray:
            return (now - events.micros_at(positions)) / MICROS_A_SECOND

        def step_names(name: str) -> pa.Array:
            return steps.nest(actions.at(name, steps.position).fill_null(""))

        step_ages = (now[steps.cut] - actions.numpy("micros")[steps.position]) / MICROS_A_SECOND
        return {
            "step_events": step_names("event"),
            "step_pages": step_names("page"),
            "step_categories": step_names("category"),
            "step_ages": steps.nest(pa.array(step_ages)),
            "traits": self._traits(cuts, acted, distinct),
            "events": acted.sizes,
            "page_views": self.views.count(acted),
            "carts": self.carts.count(acted),
            "purchases": bought.sizes,
            "pages": distinct["page"].sizes,
            "active_days": self.new_days.count(after_first) + 1,
            "devices": distinct["visitor_id"].sizes,
            "page_views_week": self.views.count(week),
            "carts_week": self.carts.count(week),
            "page_views_day": self.views.count(day),
            "carts_day": self.carts.count(day),
            "page_views_in_sequence": steps.where(actions.numpy("is_view")[steps.position]).sizes,
            "carts_in_sequence": steps.where(actions.numpy("is_cart")[steps.position]).sizes,
            "sequence_seconds": seconds_since(actions, first_step) - seconds_since(actions, last_step),
            "earlier_visits": self.new_visits.count(after_first),
            "seconds_between_visits": np.where(latest_visit == NONE, np.nan, self.pauses[latest_visit]),
            "seconds_since_event": seconds_since(timeline, look_back.last_positions),
            "seconds_since_first": seconds_since(timeline, look_back.start),
            "seconds_since_cart": seconds_since(actions, self.carts.last(acted)),
            "seconds_since_purchase": seconds_since(self.purchases, bought.last_positions),
        }

    def _steps(self, cuts: Columns, look_back: Spans, acted: Spans) -> PositionLists:
        """Return the latest actions of the person or, for the `session` target, of the cut's own session."""
        if self.target is Target.VISITOR:
            return acted.last(self.spec.max_steps).listed()
        since_start = self.timeline.since(look_back, cuts, cuts.numpy("started_micros"))
        steps = self.actions.within(look_back, since_start).listed()
        for name in ("visitor_id", "given_session"):
            own, cuts_own = self.actions.at(name, steps.position), cuts.at(name, steps.cut)
            both_null = pc.and_(own.is_null(), cuts_own.is_null())
            steps = steps.where(_is_true(pc.equal(own, cuts_own)) | _is_true(both_null))
        return steps.last(self.spec.max_steps)

    def _traits(self, cuts: Columns, acted: Spans, distinct: dict[str, PositionLists]) -> pa.Array:
        """Return facts such as `device=mobile` and `did=begin_checkout`: the latest context, then the newest deeds."""
        actions, each_cut = self.actions, np.arange(len(cuts.table))
        is_self_referred = pc.equal(actions.at("channel", self.any_channel.last(acted)), INTERNAL_CHANNEL)
        parts = {name: (each_cut, actions.at(name, stated.last(acted))) for name, stated in self.stated.items()}
        for label, holds in {"self_referred": is_self_referred, "logged_in": cuts.arrow("logged_in")}.items():
            parts[label] = each_cut, pc.if_else(holds, "yes", None)
        for label, name in {"did": "event", "saw": "page"}.items():
            newest = distinct[name].last(_MOST_TRAITS)
            parts[label] = newest.cut[::-1], actions.at(name, newest.position[::-1])

        texts = pa.concat_arrays([pc.binary_join_element_wise(name, part[1], "=") for name, part in parts.items()])
        cut = np.concatenate([part[0] for part in parts.values()])
        given = np.flatnonzero(_is_true(texts.is_valid()))
        in_order = given[np.argsort(cut[given], kind="stable")]
        return PositionLists(cut[in_order], in_order, len(each_cut)).nest(texts.take(in_order))


def _is_true(condition: pa.Array) -> np.ndarray:
    return condition.fill_null(False).to_numpy(zero_copy_only=False)
