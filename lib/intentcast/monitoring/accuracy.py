"""Published scores beside what the people then did."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from intentcast.models.rule import UNFITTED
from intentcast.training.evaluate import evaluate
from intentcast.training.figures import Estimate, Figures, Slice

_ALL, _FITTED, _SERVING = "all", "fitted", "serving"


@dataclass(frozen=True)
class Accuracy:
    nights: Sequence[date]
    part: Slice
    calibrated: Slice | None
    """The nights of models whose probabilities mean something."""
    one_version: bool

    @property
    def ranks(self) -> Figures:
        """By each night's own percentiles, which is how segments are cut."""
        return self.part.models["rank"]

    @property
    def auc(self) -> Estimate:
        """Two versions' probabilities need not be on one scale."""
        return (self.part.models["probability"] if self.one_version else self.ranks).auc

    @property
    def predicted_over_actual(self) -> Estimate | None:
        return self.calibrated.models["probability"].predicted_over_actual if self.calibrated else None


@dataclass(frozen=True)
class Hindsight:
    pooled: Accuracy
    serving: Accuracy | None
    """Those of the nights that the version now serving scored."""
    by_night: list[Accuracy]


def hindsight(labelled: DataFrame, nights: dict[date, int], version: int, each_night: bool) -> Hindsight | None:
    """`labelled` is `visitor_scores` for each person and night, with `label`. `nights` gives their versions."""
    fitted = F.col("model") != UNFITTED
    own = [night for night, number in nights.items() if number == version]
    groups = {_ALL: list(nights), _SERVING: own} | ({str(night): [night] for night in nights} if each_night else {})
    # Groups of the same nights are counted once.
    distinct = {str(some): F.col("day").isin(some) for some in groups.values() if some}
    slices = distinct | {f"{_FITTED} {name}": within & fitted for name, within in distinct.items()}
    found = evaluate(labelled.withColumn("rank", F.col("percentile") / 100), ["probability", "rank"], slices)
    parts = {
        name: Accuracy(some, found[str(some)], found.get(f"{_FITTED} {some}"), len({nights[n] for n in some}) == 1)
        for name, some in groups.items()
        if str(some) in found
    }
    return Hindsight(parts.pop(_ALL), parts.pop(_SERVING, None), list(parts.values())) if parts else None
