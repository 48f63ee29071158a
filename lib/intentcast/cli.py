"""The commands. Each imports its step only when it runs, so that `--help` starts nothing."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from enum import StrEnum
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from intentcast.config.load import load_site
from intentcast.console import printable
from intentcast.errors import UserError
from intentcast.schemas import Target
from intentcast.storage.failures import failures_explained

if TYPE_CHECKING:
    from intentcast.steps.context import Run

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError as error:
        raise typer.BadParameter(f"{text} is not a date as YYYY-MM-DD.") from error


def _day_option(name: str, text: str) -> object:
    return Option(name, parser=_day, metavar="YYYY-MM-DD", help=text)


Config = Annotated[Path, Option("--config", "-c", help="The site's settings.")]
From = Annotated[date | None, _day_option("--from", "Leave the days before this one as they are.")]
Until = Annotated[date | None, _day_option("--until", "Use no logs after this day.")]
Accept = Annotated[bool, Option("--accept", help="Publish even though the day's feed looks broken.")]
Force = Annotated[bool, Option("--force", help="Replace the segments of a night that was already exported.")]
Night = Annotated[date | None, _day_option("--day", "The night. Default: the latest that was published.")]
OneOutcome = Annotated[str | None, Option(help="The name of an outcome. Default: the main one.")]
AnyOutcome = Annotated[str | None, Option(help="The name of one outcome. Default: all.")]
_TARGETS = "visitor: who will buy in the coming days. session: whether a visit will end in a purchase."
OneTarget = Annotated[Target, Option(help=_TARGETS)]
AnyTarget = Annotated[Target | None, Option(help=f"{_TARGETS} Default: both.")]
Number = Annotated[int | None, Option("--version", help="Default: the newest that was trained.")]
Why = Annotated[str, Option(help="The reason, which the registry keeps.")]
By = Annotated[str | None, Option(help="Who decided. Default: your login.")]
SITE = Path("site.toml")

_MODELS = (
    "blend, lstm, lightgbm, rule, or a published one: most_frequent, stratified, length, demography, engineered, "
    "sequential, engineered_demography, sequential_demography, bilstm_simple, bilstm_complex."
)


class Study(StrEnum):
    EXPLORE = "explore"
    COMPARE = "compare"
    ORDER = "order"
    ABLATION = "ablation"
    RESAMPLING = "resampling"
    MERGING = "merging"
    EXPLAIN = "explain"


class Cut(StrEnum):
    PAGE_VIEWS = "page_views"
    WHOLE_SESSION = "whole_session"


@contextmanager
def _running(config: Path, command: str, rebuilding: bool = False) -> Iterator["Run"]:
    site = load_site(config)
    from intentcast.steps.context import running

    with running(site, command, quiet=True, rebuilding=rebuilding) as run:
        yield run


def _show_version(asked: bool) -> None:
    if asked:
        print(version("intentcast"))
        raise typer.Exit


@app.callback()
def intentcast(
    _: Annotated[bool, Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """From raw web logs to who is likely to buy, and whom to leave alone."""


@app.command()
def demo(
    folder: Annotated[Path, Option("--dir", help="Where the shop goes. An earlier one there keeps its logs.")] = Path(
        "demo"
    ),
    days: Annotated[int, Option(min=1, max=365, help="Days of logs, up to yesterday.")] = 42,
    events: Annotated[int, Option(min=1000, max=100_000_000, help="About how many events in all.")] = 240_000,
) -> None:
    """Generate a synthetic shop's logs, and take them through `run` to a morning report."""
    from intentcast.steps.demo import demo

    demo(folder, days, events, quiet=True)


@app.command()
def init(
    logs: Annotated[str, Argument(help="A file, a folder or a glob.")],
    config: Config = SITE,
    log_format: Annotated[str | None, Option("--format", help="The format, if it is not recognised.")] = None,
    timezone: Annotated[str | None, Option(help="The site's zone, such as Europe/Berlin. Default: UTC.")] = None,
    date_order: Annotated[str | None, Option(help="dmy or mdy, for dates such as 03/04/2025.")] = None,
    force: Annotated[bool, Option("--force", help="Overwrite the settings file.")] = False,
) -> None:
    """Look at logs, say what they hold, and write a site.toml for them."""
    from intentcast.steps.init import init

    init(logs, config, force, log_format, timezone, date_order)


@app.command()
def run(config: Config = SITE, until: Until = None, accept: Accept = False, force: Force = False) -> None:
    """The first run: sessionize, build features, train, and publish the last day."""
    with _running(config, "run") as run:
        from intentcast.steps.first_run import first_run

        first_run(run, until, accept, force)


@app.command()
def sessionize(
    config: Config = SITE,
    first: From = None,
    until: Until = None,
    rebuild: Annotated[
        bool, Option("--rebuild", help="Drop every day and start over, as a changed gap or zone requires.")
    ] = False,
    drop_missing: Annotated[
        bool, Option("--drop-missing", help="Let --rebuild drop the rows of files that are gone.")
    ] = False,
    withdraw: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="Take out a removed file, or a file's earlier versions, by its path below the logs.",
        ),
    ] = None,
) -> None:
    """Turn new and changed logs into events, rejected rows and sessions."""
    with _running(config, "sessionize", rebuilding=rebuild) as run:
        from intentcast.steps.sessionize import sessionize

        sessionize(run, first, until, rebuild, drop_missing, withdraw or ())


@app.command()
def features(config: Config = SITE) -> None:
    """Turn events into training examples."""
    with _running(config, "features") as run:
        from intentcast.steps.features import features

        for one in run.outcomes.values():
            features(one)


@app.command()
def train(
    config: Config = SITE,
    target: AnyTarget = None,
    model: Annotated[str | None, Option(help=f"{_MODELS} Default: the one in the settings.")] = None,
    until: Until = None,
    tune: Annotated[
        bool, Option("--tune", help="Try the model's grid of settings, and keep the best on validation.")
    ] = False,
    trials: Annotated[int | None, Option(min=1, help="Tune with this many trials. Default: up to 27.")] = None,
    outcome: AnyOutcome = None,
) -> None:
    """Train, test on later days, register a version, and promote it if it passes the gate."""
    with _running(config, "train") as run:
        from intentcast.steps.train import train_outcomes

        targets = [target] if target else list(Target)
        train_outcomes(
            run, outcome, targets=targets, model=model, until=until, tune=tune or bool(trials), trials=trials
        )


@app.command()
def fit(folder: Annotated[Path, Argument(help="A folder of prepared examples.")]) -> None:
    """Fit one model, without Spark or Java. `train` runs this on another machine, if the settings say so."""
    if not (folder / "prepared.json").is_file():
        raise UserError(f"{folder} holds no prepared examples.\nMount the warehouse here at the path that `train` has.")
    from intentcast.training.fit import fit

    fit(folder, lambda detail: print(detail, flush=True)).save(folder)


@app.command()
def nightly(
    config: Config = SITE,
    day: Annotated[date | None, _day_option("--day", "The day to publish. Default: yesterday.")] = None,
    first: Annotated[date | None, _day_option("--from", "Publish each day in turn from this one.")] = None,
    accept: Accept = False,
    force: Force = False,
) -> None:
    """Take in the new logs, score the day, and write its segments and its report."""
    with _running(config, "nightly") as run:
        from intentcast.steps.nightly import nightly

        nightly(run, day, first, accept, force)


@app.command()
def preview(
    config: Config = SITE,
    day: Annotated[
        date | None, _day_option("--day", "The day to try them on. Default: the last sound one that was read.")
    ] = None,
) -> None:
    """Show each segment's size, overlap and expected buyers, and publish nothing."""
    with _running(config, "preview") as run:
        from intentcast.steps.preview import preview

        preview(run, day)


@app.command()
def export(
    config: Config = SITE,
    day: Night = None,
    to: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="google, meta, ga4 or csv. Can be repeated. Default: those in the settings, or all that suit.",
        ),
    ] = None,
    segment: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A segment. Repeat it for several. Default: those in the settings, or all."),
    ] = None,
) -> None:
    """Write a night's segments as files for ad platforms and your CRM, with those to remove."""
    with _running(config, "export") as run:
        from intentcast.steps.export import export

        export(run, day, to or (), segment or ())


@app.command()
def monitor(config: Config = SITE, day: Night = None) -> None:
    """Show live accuracy, drift and each segment's lift. Exits 2 if a model needs retraining."""
    with _running(config, "monitor") as run:
        from intentcast.steps.monitor import monitor

        monitor(run, day)


@app.command()
def forget(
    config: Config = SITE,
    user: Annotated[list[str] | None, Option(metavar="ID", help="A user id. Each option can be repeated.")] = None,
    visitor: Annotated[list[str] | None, Option(metavar="ID", help="A visitor id or person id.")] = None,
    email: Annotated[list[str] | None, Option(metavar="ADDRESS", help="An address in the customer table.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Show what would be erased, and erase nothing.")] = False,
) -> None:
    """Erase a person, on all their devices, from every table and export. This cannot be undone."""
    with _running(config, "forget") as run:
        from intentcast.steps.forget import forget

        forget(run, user or (), visitor or (), email or (), dry_run)


@app.command()
def review(
    config: Config = SITE,
    target: AnyTarget = None,
    number: Number = None,
    outcome: OneOutcome = None,
) -> None:
    """Show a version beside the champion and the rule, with its verdict and who promoted what."""
    from intentcast.steps.review import review

    review(load_site(config), [target] if target else list(Target), number, outcome)


@app.command()
def promote(
    target: OneTarget,
    why: Why,
    config: Config = SITE,
    number: Number = None,
    by: By = None,
    force: Annotated[bool, Option("--force", help="Overrule the gate. A leak cannot be overruled.")] = False,
    outcome: OneOutcome = None,
) -> None:
    """Make a version the champion."""
    from intentcast.steps.review import promote

    promote(load_site(config), target, number, why, by, force, outcome)


@app.command()
def rollback(target: OneTarget, why: Why, config: Config = SITE, by: By = None, outcome: OneOutcome = None) -> None:
    """Undo the last promotion."""
    from intentcast.steps.review import rollback

    rollback(load_site(config), target, why, by, outcome)


@app.command()
def study(
    name: Annotated[Study, Argument(help="Which study.")],
    config: Config = SITE,
    target: OneTarget = Target.SESSION,
    model: Annotated[
        list[str] | None,
        Option(help="The model to study. Repeat it for compare or ablation. Default: the study's own."),
    ] = None,
    cut: Annotated[
        Cut | None,
        Option(
            help="Where sessions are cut. Default: whole_session if the settings list a funnel, or else their own cut."
        ),
    ] = None,
    until: Until = None,
    repeats: Annotated[int, Option(min=1, help="How often the order study shuffles the steps.")] = 5,
    trials: Annotated[int, Option(min=1, help="How many settings the compare study tries for lightgbm.")] = 12,
    outcome: OneOutcome = None,
) -> None:
    """Run a study, write its page into the warehouse, and log it to MLflow."""
    with _running(config, f"study {name}") as run:
        from intentcast.steps.study import study

        study(run.of(outcome), name, target, model or [], cut, until, repeats, trials)


def main(arguments: Sequence[str] | None = None) -> None:
    try:
        with failures_explained():
            app(arguments, prog_name="intentcast")
    except UserError as error:
        print(printable(str(error)), file=sys.stderr)
        sys.exit(2)
