"""Writes the record of a night, from which later reports measure drift and accuracy."""

from datetime import date

from intentcast.models.rule import UNFITTED
from intentcast.monitoring.drift import profile
from intentcast.monitoring.night import Night, ServedModel, night_file
from intentcast.run import Run
from intentcast.schemas import Target
from intentcast.scoring.day import ScoredDay, Scores
from intentcast.segments.arms import split_of
from intentcast.segments.sizes import Size
from intentcast.storage.transaction import Transaction


def served_models(scored: ScoredDay) -> dict[str, ServedModel]:
    """Return each outcome's visitor model, with the profile of the people whom it scored."""
    return {name: _served(scores) for name, scores in scored.outcomes.items() if Target.VISITOR in scores.versions}


def stage_night_record(
    run: Run, transaction: Transaction, day: date, sizes: dict[str, Size], served: dict[str, ServedModel]
) -> None:
    """Write the `Night` record of a scored day in `transaction`."""
    night = Night(
        split=split_of(run.site.segments),
        suppressed=[name for name, one in run.site.enabled_segments.items() if one.use == "suppress"],
        sizes=sizes,
        served=served,
    )
    transaction.put(night_file(day), night)


def _served(scores: Scores) -> ServedModel:
    version = scores.versions[Target.VISITOR]
    return ServedModel(
        version=version.number,
        model=version.model,
        last_day=None if version.model == UNFITTED else version.last_day,
        tested_auc=version.auc,
        tested_auc_low=version.auc_low,
        profile=profile(scores.uncorrected(Target.VISITOR)),
        level=scores.levels[Target.VISITOR],
        training_profile=ServedModel.training_profile_in(scores.bundles[Target.VISITOR]),
    )
