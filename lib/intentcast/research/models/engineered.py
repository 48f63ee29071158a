"""Bruun's engineered features: a session as totals, with no order. A click is any event but a page view."""

from typing import Self

import numpy as np
from pydantic import BaseModel

from intentcast.models.inputs.raw import Scaling, bincount_by_row
from intentcast.models.inputs.sequences import Steps


class Engineered(BaseModel):
    page_views: list[str]
    pages: list[str]
    clicks: list[str]
    shown_on: list[list[int]] = []
    """For each click, the indices in `pages` where it occurred in training. A view of one is a showing."""
    scaling: Scaling = Scaling()

    @classmethod
    def learn(cls, steps: Steps, page_views: list[str], pages: list[str], events: list[str]) -> Self:
        """Return the features over the vocabularies `pages` and `events`, with their scaling in `steps`."""
        learnt = cls(page_views=page_views, pages=pages, clicks=[name for name in events if name not in page_views])
        page, click = steps.pages.indices_in(pages), steps.events.indices_in(learnt.clicks)
        learnt.shown_on = [np.unique(page[(click == n) & (page >= 0)]).tolist() for n in range(len(learnt.clicks))]
        learnt.scaling = Scaling.of(np.log1p(learnt.totals(steps)))
        return learnt

    def totals(self, steps: Steps) -> np.ndarray:
        """Return each example's page views, clicks per page, share and seconds by page, and count and rate by click."""
        rows = len(steps.lengths)
        is_view = steps.events.indices_in(self.page_views) >= 0
        page, click = steps.pages.indices_in(self.pages), steps.events.indices_in(self.clicks)
        views = bincount_by_row(rows, steps.example_index, page + 1, len(self.pages) + 1, is_view)
        clicks = bincount_by_row(rows, steps.example_index, click + 1, len(self.clicks) + 1)[:, 1:]
        total = views.sum(axis=1, keepdims=True)

        shown = np.zeros((len(self.pages), len(self.clicks)))
        for place, pages in enumerate(self.shown_on):
            shown[pages, place] = 1
        showings = views[:, 1:] @ shown
        per_showing = np.divide(clicks, showings, out=np.zeros_like(clicks), where=showings > 0)
        per_page = np.column_stack([clicks.sum(axis=1), views[:, 1:]]) / total.clip(1)
        # A step lasts until the next. An example's first gap is 0, so its neighbour's last step gets none.
        seconds = bincount_by_row(rows, steps.example_index, page + 1, len(self.pages) + 1, np.roll(steps.gaps, -1))[
            :, 1:
        ]
        return np.hstack([total, per_page, seconds, clicks, per_showing])

    def encode(self, steps: Steps) -> np.ndarray:
        """Return the standardised `ln(1 + x)` of the `totals`."""
        return self.scaling.apply(np.log1p(self.totals(steps)))
