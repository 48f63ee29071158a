"""The level correction: how much likelier a positive label has been in the last week than the model expects.

The model is run on the cuts of the last seven days, whose labels have partly matured. The level `L` is the one at
which the corrected probabilities, `1 - (1 - p) ** L`, account for the labels that are known by tonight.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import takewhile
from typing import TypeVar

import numpy as np
import pyarrow as pa
from pyspark.sql import Column

from intentcast.features.kernel.clock import day_numbers
from intentcast.features.kernel.columns import Columns
from intentcast.features.kernel.histories import Histories
from intentcast.features.kernel.person_cuts import is_subject, person_cuts
from intentcast.features.kernel.person_labels import with_labels
from intentcast.models.bundle import Bundle, open_bundle
from intentcast.models.forecast import Forecast
from intentcast.models.inputs.raw import column, hash_uniform
from intentcast.schemas import FEATURES, Target

LEVELS = 2 ** np.linspace(-2, 2, 17)
"""The levels that are tried. The result is interpolated between them, and never lies outside."""
LEVEL_COLUMNS = pa.schema({"level": pa.float64(), "observed": pa.float64(), "expected": pa.float64()})

_DAYS = 7
# As many labels as this are added to both sides, which keeps a small shop's level from following chance.
_PRIOR_LABELS = 25
# The look-back's events, divided by this, are the liveliness from which a cut is certain to be sampled.
_EVENTS_A_UNIT = 60_000

Probability = TypeVar("Probability", np.ndarray, Column)


def corrected(probability: Probability, level: float) -> Probability:
    """Return the probability at this level. The order of the probabilities does not change."""
    return probability if level == 1 else 1 - (1 - probability) ** level


def maturing_days(logged: Collection[date], night: date) -> list[date]:
    """Return the days of the last week that are followed by unbroken `logged` days up to `night`."""
    return list(takewhile(set(logged).__contains__, (night - timedelta(days=back) for back in range(_DAYS + 1))))[1:]


@dataclass(frozen=True)
class LevelCheck:
    """The kernel's work for the level: it counts the labels that are known, and those that each level would expect."""

    night: date
    days: Sequence[date]
    bundles: Mapping[Target, Bundle]
    events: int
    """The number of events in the night's look-back."""

    def __call__(self, histories: Histories) -> Iterator[pa.Table]:
        """Yield `target` and the `LEVEL_COLUMNS`. Each level's sums over all rows go into `fitted_level`."""
        cuts = person_cuts(histories, self.days)
        for target in self.bundles:
            labelled = with_labels(histories, cuts.filter(is_subject(histories, cuts, target)), target)
            yield _rows(target, observed=len(histories.identified(labelled.filter(labelled["label"]))))

        # Nearly all that is expected lies with a few lively people, so an importance sample of the cuts is scored.
        at = Columns(cuts)
        share = (histories.features.liveliness(at) * _EVENTS_A_UNIT / max(1, self.events)).clip(max=1)
        is_drawn = hash_uniform(histories.keys[at.numpy("history")], at.numpy("day")) < share
        drawn = cuts.filter(is_drawn).append_column("weight", [1 / share[is_drawn]])
        for examples in histories.examples(drawn, Target.VISITOR):
            for target, bundle in self.bundles.items():
                own = examples.filter(is_subject(histories, examples, target))
                yield _rows(target, expected=self._expected(own, bundle))

    def _expected(self, examples: pa.Table, bundle: Bundle) -> np.ndarray:
        """Return, for each of the `LEVELS`, how many of these examples' labels should be positive by tonight."""
        maturity = np.array(Forecast.in_bundle(bundle).maturity)
        days_since = day_numbers([self.night]) - Columns(examples).numpy("day")
        weight = column(examples, "weight") * maturity[days_since.clip(max=len(maturity)) - 1]
        probability = open_bundle(bundle).predict(examples.select(FEATURES.names))
        return np.array([weight @ corrected(probability, level) for level in LEVELS])


def fitted_level(observed: float, expected: Sequence[float]) -> float:
    """Return the level from the labels that are known, and those that each of the `LEVELS` expects."""
    return round(float(np.interp(observed + _PRIOR_LABELS, np.array(expected) + _PRIOR_LABELS * LEVELS, LEVELS)), 2)


def _rows(target: Target, observed: float = 0, expected: np.ndarray | float = 0) -> pa.Table:
    zeros = np.zeros(len(LEVELS))
    columns = {"level": LEVELS, "observed": zeros + observed, "expected": zeros + expected}
    return pa.table({"target": pa.repeat(target.value, len(LEVELS))} | columns)
