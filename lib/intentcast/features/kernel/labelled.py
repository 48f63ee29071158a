"""The kernel's work for training: labelled, sampled examples of any of the targets."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from datetime import date

import pyarrow as pa

from intentcast.features.kernel.histories import Histories
from intentcast.features.kernel.person_cuts import person_cuts
from intentcast.features.kernel.person_labels import with_labels
from intentcast.features.kernel.sampling import CutSample
from intentcast.features.kernel.session_cuts import Sessions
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
            cuts = sample.of(with_labels(histories, person_cuts(histories, sample.shares), target), histories.keys)
        elif target is not Target.SESSION:
            # These labels are not rare, so both classes are sampled alike.
            cuts = sample.of(person_cuts(histories, sample.shares, target), histories.keys)
            cuts = with_labels(histories, cuts, target)
        elif funnel:
            cuts = sample.of(Sessions(histories).at_end(logged, funnel.pages, funnel.events), histories.keys)
        else:
            cuts = sample.of(Sessions(histories).at_page_views(logged), histories.keys)
        for examples in histories.examples(cuts, target):
            yield examples.append_column("target", pa.repeat(target.value, len(examples)))
