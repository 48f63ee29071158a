"""The public API. Each method imports its step only when it is called, so importing this starts nothing."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import AbstractContextManager
from datetime import date, datetime
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import uuid4

from intentcast import results
from intentcast.errors import UserError, suggestion
from intentcast.progress import Progress

if TYPE_CHECKING:
    import pandas as pd
    from pyspark.sql import DataFrame, SparkSession

    from intentcast.run import Run
    from intentcast.schemas import Target
    from intentcast.training.fitted import Fitted

Day = date | str | None
"""A date, or its text as YYYY-MM-DD."""
Names = str | Iterable[str] | None
"""One name or id, or several."""


class Project:
    """One site: its settings, its warehouse and its models. docs/api.md has examples.

    There is a method for each command, which takes the command's options and returns an object of `intentcast.results`.
    A mistake that the user can fix raises `UserError`. Messages go to the logger `intentcast`.
    """

    def __init__(
        self,
        config: Path | str = "site.toml",
        spark: SparkSession | None = None,
        progress: Progress | None = None,
        *,
        logs: DataFrame | None = None,
        orders: DataFrame | None = None,
        customers: DataFrame | None = None,
        one_command: bool = False,
    ) -> None:
        """Read the settings. Without `spark`, the active session is used, or one is started when it is first needed.

        A DataFrame for `logs`, `orders` or `customers` is read in place of the path or table in their settings.
        `one_command` says that the process ends after one call, so that a JVM which it starts may be tuned for that.
        """
        from intentcast.config.load import load_site

        views = {}
        for source, rows in {"logs": logs, "orders": orders, "customers": customers}.items():
            if rows is not None:
                if not hasattr(rows, "sparkSession"):
                    raise UserError(f"{source} must be a Spark DataFrame. Convert it with spark.createDataFrame.")
                views[source], spark = f"intentcast_{source}_{uuid4().hex[:8]}", spark or rows.sparkSession
                rows.createTempView(views[source])
        self.site = load_site(config, tables=views)
        self._spark, self._progress, self._one_command = spark, progress or Progress(), one_command

    @staticmethod
    def init(
        logs: Path | str,
        config: Path | str = "site.toml",
        *,
        log_format: str | None = None,
        timezone: str | None = None,
        date_order: str | None = None,
        force: bool = False,
        spark: SparkSession | None = None,
    ) -> results.InitResult:
        """Look at the logs in a file, folder or glob, and write settings for them to `config`."""
        from intentcast.steps.init import init

        return init(str(logs), Path(config), force, log_format, timezone, date_order, spark)

    @staticmethod
    def demo(
        folder: Path | str = "demo",
        *,
        days: int = 42,
        events: int = 240_000,
        spark: SparkSession | None = None,
        progress: Progress | None = None,
    ) -> results.DemoResult:
        """Generate a synthetic shop's logs in `folder`, and take them through `run`."""
        from intentcast.steps.demo import demo

        return demo(Path(folder), days, events, progress, spark)

    @staticmethod
    def fit(folder: Path | str, *, progress: Progress | None = None) -> Fitted:
        """Fit one model to a folder of prepared examples, without Spark or Java."""
        from intentcast.locations import as_path
        from intentcast.steps.fit import fit

        return fit(as_path(folder), progress or Progress())

    def run(self, *, until: Day = None, accept: bool = False, force: bool = False) -> results.RunResult:
        """Ingest the logs, train every model, and publish the last complete day."""
        with self._running("run") as run:
            from intentcast.steps.first_run import first_run

            return first_run(run, _day(until), accept, force)

    def sessionize(
        self,
        *,
        first: Day = None,
        until: Day = None,
        rebuild: bool = False,
        drop_missing: bool = False,
        withdraw: Names = None,
    ) -> results.SessionizeResult:
        """Turn new and changed logs into events, rejected rows, purchases and sessions."""
        with self._running("sessionize", rebuilding=rebuild) as run:
            from intentcast.steps.sessionize import sessionize

            return sessionize(run, _day(first), _day(until), rebuild, drop_missing, _names(withdraw))

    def features(self) -> results.FeaturesResult:
        """Build the training examples that are missing or stale, for every outcome."""
        with self._running("features") as run:
            from intentcast.steps.features import features

            each = [features(one) for one in run.outcomes.values()]
        return results.FeaturesResult(
            built={table: days for one in each for table, days in one.built.items()},
            examples={table: rows for one in each for table, rows in one.examples.items()},
        )

    def train(
        self,
        target: str | None = None,
        *,
        model: str | None = None,
        until: Day = None,
        tune: bool = False,
        trials: int | None = None,
        outcome: str | None = None,
    ) -> list[results.TrainedModel]:
        """Train one target or all, test on later days, register the versions, and promote those that pass the gate."""
        with self._running("train") as run:
            from intentcast.steps.train import train_outcomes

            options = {"model": model, "until": _day(until), "tune": tune or bool(trials), "trials": trials}
            return train_outcomes(run, outcome, _target(target) if target else None, **options)

    def nightly(
        self, day: Day = None, *, first: Day = None, accept: bool = False, force: bool = False
    ) -> results.NightResult:
        """Ingest the new logs, and publish `day`, which is yesterday by default. With `first`, backfill from there."""
        with self._running("nightly") as run:
            from intentcast.steps.context import warm_up_for_night

            if self._one_command:
                warm_up_for_night(run, _day(day), _day(first))
            from intentcast.steps.nightly import nightly

            return nightly(run, _day(day), _day(first), accept, force)

    def preview(self, day: Day = None) -> results.PreviewResult:
        """Return the sizes and overlaps of the segments that the settings would give, and publish nothing."""
        with self._running("preview") as run:
            from intentcast.steps.preview import preview

            return preview(run, _day(day))

    def export(self, day: Day = None, *, to: Names = None, segment: Names = None) -> results.ExportResult:
        """Write a published night's segments as audience files, each with the people to remove."""
        with self._running("export") as run:
            from intentcast.steps.export import export

            return export(run, _day(day), _names(to), _names(segment))

    def monitor(self, day: Day = None) -> results.MonitorResult:
        """Return live accuracy, drift and lift as of a published night. Its `alarms` say whether to retrain."""
        with self._running("monitor") as run:
            from intentcast.steps.monitor import monitor

            return monitor(run, _day(day))

    def forget(
        self, *, user: Names = None, visitor: Names = None, email: Names = None, dry_run: bool = False
    ) -> results.ForgetResult:
        """Erase these people, on all their devices, from every table and export. This cannot be undone."""
        with self._running("forget") as run:
            from intentcast.steps.forget import forget

            return forget(run, _names(user), _names(visitor), _names(email), dry_run)

    def explain(
        self,
        *,
        user: Names = None,
        visitor: Names = None,
        email: Names = None,
        day: Day = None,
        output: Path | str | None = None,
    ) -> results.ExplainResult:
        """Return all that is held on one person, their scores, and why they are in or out of each segment on `day`.

        It also writes a file that answers an access request, by default in the current folder. It takes no lease.
        """
        from intentcast.steps.context import reading

        with reading(self.site, "explain", self._progress, self._spark) as run:
            from intentcast.steps.explain import explain

            return explain(run, _names(user), _names(visitor), _names(email), _day(day), output)

    def status(self) -> results.StatusResult:
        """Return the last night, missing days, each champion's age and alarms, and the exports. No Spark is started."""
        from intentcast.steps.status import status

        return status(self.site)

    def review(
        self, target: str | None = None, *, version: int | None = None, outcome: str | None = None
    ) -> list[results.ModelReview]:
        """Return a version of one target or of each, which is the newest by default, with its test results."""
        from intentcast.steps.review import review

        return review(self.site, _targets(target), version, outcome)

    def promote(
        self,
        target: str,
        *,
        why: str,
        version: int | None = None,
        by: str | None = None,
        force: bool = False,
        outcome: str | None = None,
    ) -> results.Promotion:
        """Make a version the champion, which is the newest by default."""
        from intentcast.steps.review import promote

        return promote(self.site, _target(target), version, why, by, force, outcome)

    def rollback(
        self, target: str, *, why: str, by: str | None = None, outcome: str | None = None
    ) -> results.Promotion:
        """Undo the last promotion."""
        from intentcast.steps.review import rollback

        return rollback(self.site, _target(target), why, by, outcome)

    def study(
        self,
        name: str,
        *,
        target: str = "session",
        model: Names = None,
        cut: str | None = None,
        until: Day = None,
        repeats: int = 5,
        trials: int = 12,
        outcome: str | None = None,
    ) -> results.StudyResult:
        """Run a study, write its page into the warehouse, and log it to MLflow."""
        with self._running(f"study {name}") as run:
            from intentcast.steps.study import study

            return study(run.of(outcome), name, _target(target), _names(model), cut, _day(until), repeats, trials)

    def table(self, name: str, day: Day = None) -> DataFrame:
        """Return one day of a table, or all its days, as a Spark DataFrame. This takes no lease."""
        from intentcast.steps.table import table

        return table(self.site, name, _day(day), self._spark)

    def score_events(
        self, events: pd.DataFrame, at: datetime | date | str, *, outcome: str | None = None
    ) -> pd.DataFrame:
        """Return each `visitor_id` among the events, with the champion's `probability` that they buy after `at`.

        `events` has columns of the `events` table: `visitor_id`, `time` and `event` at least. A date stands for the end
        of that day, which is when the night scores. This starts no Spark, and takes no lease.
        """
        from intentcast.steps.score_events import score_events

        return score_events(self.site, events, at, outcome)

    def _running(self, command: str, rebuilding: bool = False) -> AbstractContextManager[Run]:
        from intentcast.steps.context import running

        return running(self.site, command, self._progress, self._spark, rebuilding)


def _day(day: Day) -> date | None:
    if day is None or isinstance(day, date):
        return day.date() if isinstance(day, datetime) else day
    try:
        return date.fromisoformat(str(day))
    except ValueError as error:
        raise UserError(f'"{day}" is not a date. Give it as YYYY-MM-DD.') from error


def _names(names: Names) -> list[str]:
    if names is None:
        return []
    return [str(name) for name in (names if isinstance(names, Iterable) and not isinstance(names, str) else [names])]


def _target(name: str) -> Target:
    from intentcast.schemas import Target

    if name not in list(Target):
        raise UserError(f'There is no target "{name}". {suggestion(name, Target)}')
    return Target(name)


def _targets(name: str | None) -> list[Target]:
    from intentcast.schemas import Target

    return [_target(name)] if name else list(Target)
