"""Writes the record of a night, from which later reports measure drift and accuracy."""

from datetime import date

from intentcast.models.rule import UNFITTED
from intentcast.monitoring.drift import profiles
from intentcast.monitoring.night import Night, ServedModel, model_key, night_file
from intentcast.run import Run
from intentcast.scoring.day import ScoredDay, Scores
from intentcast.segments.arms import split_of
from intentcast.segments.sizes import Size
from intentcast.storage.transaction import Transaction


def served_models(scored: ScoredDay) -> dict[str, ServedModel]:
    """Return the models that scored the day, by `model_key`, each with the profile of those whom it scored."""
    return {model_key(name, one.target): one for name, scores in scored.outcomes.items() for one in _served(scores)}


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


def _served(scores: Scores) -> list[ServedModel]:
    found = profiles({target: scores.uncorrected(target) for target in scores.versions})
    return [
        ServedModel(
            target=target,
            version=version.number,
            model=version.model,
            last_day=None if version.model == UNFITTED else version.last_day,
            tested_auc=version.auc,
            tested_auc_low=version.auc_low,
            profile=found[target],
            level=scores.levels[target],
            training_profile=ServedModel.training_profile_in(scores.bundles[target]),
        )
        for target, version in scores.versions.items()
    ]
