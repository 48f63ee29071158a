"""Splits labelled examples in time into training and test periods, and says when there are too few buyers."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from math import ceil

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from intentcast.config.feature_spec import FeatureSpec
from intentcast.config.site import Gate
from intentcast.features.labels import labelled_days
from intentcast.schemas import Target


@dataclass(frozen=True)
class TimeSplit:
    target: Target
    labelled: list[date]
    test: list[date]
    last_day: date
    """The last day of logs that any label rests on."""
    days_in_a_row: int
    """The number of consecutive days of logs that end on `last_day`."""

    @property
    def is_known(self) -> Column:
        """Whether an example has a label by `last_day`."""
        in_time = F.col("day").isin(*self.labelled) & (F.col("label_known_on") <= self.last_day)
        return in_time & F.col("label").isNotNull()

    @property
    def is_training(self) -> Column:
        """Whether an example's label is known before the test period begins."""
        return self.is_known & (F.col("label_known_on") <= self.last_training_day)

    @property
    def last_training_day(self) -> date:
        """The last day of logs that any label of `is_training` can rest on."""
        return min(self.test, default=self.last_day) - timedelta(days=1)

    @property
    def is_test(self) -> Column:
        """Whether an example is labelled and lies in the test period."""
        return self.is_known & F.col("day").isin(*self.test)


@dataclass(frozen=True)
class Buyers:
    """The numbers of distinct buyers in each period, of training days, and of non-buyers (`others`) in training."""

    training: int
    test: int
    labelled: int
    training_days: int
    others: int


def time_split_of(target: Target, logged: Sequence[date], spec: FeatureSpec, gate: Gate) -> TimeSplit:
    """Return the split of the `logged` days. The last labelled days, as many as `gate` says, are the test period."""
    labelled = labelled_days(logged, spec, target)
    in_a_row = sum((logged[-1] - day).days == back for back, day in enumerate(reversed(logged)))
    return TimeSplit(target, labelled, labelled[-_test_days(target, gate) :], logged[-1], in_a_row)


def _test_days(target: Target, gate: Gate) -> int:
    return getattr(gate, f"{target}_test_days")


def count_buyers(examples: DataFrame, split: TimeSplit) -> Buyers:
    """Return the numbers of distinct buyers among `examples` in each period of `split`."""
    label = F.col("label")
    people = examples.groupBy("person_id").agg(
        *(
            F.max(label & part).alias(name)
            for name, part in (
                ("training", split.is_training),
                ("test", split.is_test),
                ("labelled", split.is_known),
            )
        ),
        F.max(~label & split.is_training).alias("others"),
    )
    found = people.select(
        *(F.count_if(name).alias(name) for name in ("training", "test", "labelled", "others"))
    ).collect()[0]
    days = examples.where(split.is_training).select("day").distinct().count()
    return Buyers(found.training, found.test, found.labelled, days, found.others)


def shortfall(
    buyers: Buyers, split: TimeSplit, spec: FeatureSpec, gate: Gate, keep_days: int | None = None
) -> str | None:
    """Return a message on what data is lacking to train and test a model and when to expect it, or None if none is."""
    if min(buyers.training, buyers.others) >= gate.training_buyers and buyers.test >= gate.test_buyers:
        return None
    test_days = _test_days(split.target, gate)
    model, positives = f"the {split.target} model", split.target.positives
    if buyers.training >= gate.training_buyers > buyers.others:
        others, advice = (
            ("people who leave", "") if split.target is Target.CHURN else ("non-buyers", " Check [outcome].")
        )
        return f"Not enough {others} to train {model}: {buyers.others:,} found, {gate.training_buyers} needed.{advice}"
    counts = {"train": (buyers.training, gate.training_buyers), "test": (buyers.test, gate.test_buyers)}
    lacking = " ".join(
        f"Not enough {positives} to {purpose} {model}: {count:,} found, {needed} needed."
        for purpose, (count, needed) in counts.items()
        if count < needed
    )
    found = f"{lacking} The logs give {buyers.training_days} training days and {len(split.test)} test days."

    horizon = spec.horizon_of(split.target)
    if keep_days and keep_days < (least := spec.lookback_days + 2 * horizon + test_days):
        return f"{found} Waiting is no use. Raise keep_days under [warehouse] to well above {least}."
    # The first training day needs its own labels, then the test days, then theirs.
    unfilled = 0 if buyers.training_days else max(0, test_days + 2 * horizon - split.days_in_a_row)
    if not buyers.labelled:
        days = max(1, unfilled + 1)
        return f"{found} Training is possible with the logs of {split.last_day + timedelta(days)} at the earliest."
    daily = buyers.labelled / len(split.labelled)
    pace = f"At {daily:.1f} {positives} a day"
    if len(split.test) == test_days and buyers.test < gate.test_buyers and daily * test_days < gate.test_buyers:
        return f"{found} {pace}, waiting is no use. Raise {split.target}_test_days under [gate]."
    days = max(1, unfilled + ceil((gate.training_buyers - buyers.training) / daily))
    return f"{found} {pace}, there should be enough by {split.last_day + timedelta(days)}."
