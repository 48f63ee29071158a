"""The kernel's work for training: labelled, sampled examples of one target or of both."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from datetime import date

import pyarrow as pa

from intentcast.features.kernel.histories import Histories
from intentcast.features.kernel.sampling import CutSample
from intentcast.features.kernel.session_cuts import Sessions
from intentcast.features.kernel.visitor_cuts import labelled_visitor_cuts
from intentcast.schemas import Target


@dataclass(frozen=True)
class Funnel:
    """Whole sessions are cut just before the first of these pages and events, or else at their end."""

    pages: tuple[str, ...] = ()
    events: tuple[str, ...] = ()


def labelled_examples(
    samples: Mapping[Target, CutSample], logged: Collection[date], funnel: Funnel | None, histories: Histories
) -> Iterator[pa.Table]:
    """Yield examples with their `target`, for the days of each target's sample. With a `funnel`, sessions are whole."""
    for target, sample in samples.items():
        if target is Target.VISITOR:
            cuts = labelled_visitor_cuts(histories, sample.shares)
        elif funnel:
            cuts = Sessions(histories).at_end(logged, funnel.pages, funnel.events)
        else:
            cuts = Sessions(histories).at_page_views(logged)
        for examples in histories.examples(sample.of(cuts, histories.keys), target):
            yield examples.append_column("target", pa.repeat(target.value, len(examples)))
