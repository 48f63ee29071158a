"""Writes one day's scores and segments as one change, and then its exports and its report as another."""

from datetime import date, timedelta

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from intentcast.activation import files
from intentcast.console import say
from intentcast.errors import UserError, listing
from intentcast.features.store import FeatureStore
from intentcast.models.rule import UNFITTED
from intentcast.monitoring.drift import profile
from intentcast.monitoring.night import Night, Served, night_file
from intentcast.schemas import SEGMENTS, SESSION_SCORES, VISITOR_SCORES, Target
from intentcast.scoring.facts import Asked
from intentcast.scoring.reasons import with_reasons
from intentcast.segments.arms import split_of
from intentcast.segments.sizes import add_commonest
from intentcast.segments.wording import described
from intentcast.spark import union
from intentcast.steps.context import Run
from intentcast.steps.export import stage_exports
from intentcast.steps.report import stage_report
from intentcast.steps.retention import drop_old_days
from intentcast.steps.scores import Scored, Scores, champions, score_day
from intentcast.steps.sizes import measure, show_sizes
from intentcast.storage.transaction import Transaction, begin_transaction


def check_is_kept(run: Run, day: date) -> None:
    if run.manifest().is_expired(day):
        raise UserError(
            f"The days before {run.manifest().kept_from} were dropped by keep_days under [warehouse].\n"
            "To bring them back, raise it and run `intentcast sessionize --rebuild`."
        )


def check_not_exported(run: Run, day: date) -> None:
    if sent := exported_to(run, day):
        raise UserError(
            f"The segments of {day} were exported to {listing(sent)}, and are the record of who was targeted.\n"
            "To replace them all the same, add --force, and then export again."
        )


def exported_to(run: Run, day: date) -> list[str]:
    return sorted({one.destination for one in run.warehouse.record(files.RECORD, files.Exports).sent if one.day == day})


def publish(run: Run, day: date, earlier_warnings: int = 0) -> None:
    """The run's warnings from `earlier_warnings` on are this night's, and go into its report."""
    versions, split = champions(run, day), split_of(run.site.segments)
    with run.step(f"Scoring {day}") as progress, begin_transaction(run.warehouse) as transaction:
        scored = score_day(run, transaction, day, versions, progress)
        for name, one in run.outcomes.items():
            _write_scores(one, transaction, day, scored.outcomes[name], scored.chosen.people)

        progress("Reasons")
        members = transaction.checkpoint(_with_reasons(run, day, scored))
        by_device = members.withColumns(
            {"visitor_id": F.explode("listed_devices"), "split": F.lit(split), "day": F.lit(day)}
        )
        transaction.write(SEGMENTS, [day], by_device)

        night = Night(
            split=split,
            suppressed=[name for name, one in scored.chosen.segments.items() if one.use == "suppress"],
            sizes=measure(run, day, scored, members),
            served={n: _served(s) for n, s in scored.outcomes.items()},
        )
        add_commonest(night.sizes, members)
        transaction.put(night_file(day), night)

    try:
        with begin_transaction(run.warehouse) as transaction:
            store = FeatureStore(run, transaction, day)
            sent = stage_exports(run, transaction, store, day) if run.site.export.nightly else []
            report = stage_report(run, transaction, store, day, sent, run.record.warnings[earlier_warnings:])
    except UserError as error:
        with begin_transaction(run.warehouse) as transaction:
            warnings = [*run.record.warnings[earlier_warnings:], f"No export: {error}"]
            stage_report(run, transaction, FeatureStore(run, transaction, day), day, [], warnings)
        raise UserError(f"{day} was published but not exported. {error}") from error
    finally:
        drop_old_days(run, day)

    show_sizes(run, f"Segments for {day}", versions, night.sizes)
    say(f"The morning report: {run.warehouse.root / report}")


def _write_scores(run: Run, transaction: Transaction, day: date, scores: Scores, people: DataFrame) -> None:
    sessions = scores.examples[Target.SESSION].where(F.col("day") == day)
    number = F.lit(scores.versions[Target.SESSION].number)
    transaction.write(run.own(SESSION_SCORES), [day], sessions.withColumn("model_version", number))

    version = scores.versions[Target.VISITOR]
    devices = people.where(F.col("seen_on").isNotNull()).withColumns(
        {
            "visitor_id": F.explode("listed_devices"),
            "model_version": F.lit(version.number),
            "model": F.lit(version.model),
            **{column: F.col(f"{column}_{run.outcome_name}") for column in ("probability", "percentile")},
        }
    )
    transaction.write(run.own(VISITOR_SCORES), [day], devices)


def _with_reasons(run: Run, day: date, scored: Scored) -> DataFrame:
    """From the session model for those chosen by a session's intent, and from the visitor model for the others."""
    segments, found = scored.chosen.segments, []
    for name, scores in scored.outcomes.items():
        for target, key in ((Target.VISITOR, "person_id"), (Target.SESSION, "session_id")):
            kind = (name, "target", target is Target.SESSION)
            if explained := [n for n, one in segments.items() if (one.outcome, one.use, one.by_intent) == kind]:
                wanted = scored.members.where(F.col("segment").isin(explained)).select(key)
                asked = Asked(run.outcomes[name].spec, target, name, day + timedelta(days=1))
                reasons = with_reasons(
                    scores.examples[target].join(wanted, key, "semi"), scores.bundles[target], asked, [key]
                )
                found.append(
                    reasons.withColumn("segment", F.explode(F.lit(explained))).withColumnRenamed(key, "example")
                )

    members = scored.members.withColumn("example", F.coalesce("session_id", "person_id"))
    if found:
        members = members.join(union(found), ["segment", "example"], "left")
    else:
        members = members.withColumns(dict.fromkeys(("reasons", "kinds"), F.array().cast("array<string>")))
    definitions = F.create_map(*(F.lit(text) for name, one in segments.items() for text in (name, described(one))))
    definition = F.array(definitions[F.col("segment")])
    return members.withColumn("reasons", F.when(F.array_size("reasons") > 0, F.col("reasons")).otherwise(definition))


def _served(scores: Scores) -> Served:
    version = scores.versions[Target.VISITOR]
    return Served(
        version=version.number,
        model=version.model,
        last_day=None if version.model == UNFITTED else version.last_day,
        tested_auc=version.auc,
        tested_auc_low=version.auc_low,
        profile=profile(scores.examples[Target.VISITOR]),
        training_profile=Served.training_profile_in(scores.bundles[Target.VISITOR]),
    )
