"""The commands and their options. Each calls the `Project` method of its name."""

import json
from datetime import date
from enum import StrEnum
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

import typer
from pydantic_core import to_jsonable_python
from typer import Argument, Option

from intentcast.cli.progress import TerminalProgress
from intentcast.errors import UserError
from intentcast.project import Project
from intentcast.schemas import Target

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
_terminal = TerminalProgress()


def _day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError as error:
        raise typer.BadParameter(f"{text} is not a date as YYYY-MM-DD.") from error


def _day_option(name: str, text: str) -> object:
    return Option(name, parser=_day, metavar="YYYY-MM-DD", help=text)


Config = Annotated[Path, Option("--config", "-c", help="The path of the site's settings.")]
From = Annotated[date | None, _day_option("--from", "Read no logs of the days before this one.")]
Until = Annotated[date | None, _day_option("--until", "Use no logs of the days after this one.")]
Accept = Annotated[bool, Option("--accept", help="Publish even though the day's feed looks broken.")]
Force = Annotated[bool, Option("--force", help="Replace the segments of a night that was already exported.")]
Night = Annotated[date | None, _day_option("--day", "The night. Default: the latest that was published.")]
OneOutcome = Annotated[str | None, Option(help="The name of an outcome. Default: the main one.")]
AnyOutcome = Annotated[str | None, Option(help="The name of one outcome. Default: all.")]
_TARGETS = (
    "visitor: who will buy in the coming days. session: whether a session will end in a purchase. "
    "churn: who will not return in 7 days. customer: which past buyers will buy in 28 days."
)
OneTarget = Annotated[Target, Option(help=_TARGETS)]
AnyTarget = Annotated[Target | None, Option(help=f"{_TARGETS} Default: all that are on.")]
Number = Annotated[int | None, Option("--version", help="The version's number. Default: the newest that was trained.")]
Why = Annotated[str, Option(help="The reason, which the registry keeps.")]
By = Annotated[str | None, Option(help="Who decided. Default: your login.")]
SITE = Path("site.toml")

_MODELS = (
    "blend, lstm, lightgbm, rule, or a published one: most_frequent, stratified, length, demography, engineered, "
    "sequential, engineered_demography, sequential_demography, bilstm_simple, bilstm_complex. "
    "Or your own estimator, as module:name."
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


def _project(config: Path) -> Project:
    return Project(config, progress=_terminal, one_command=True)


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
    folder: Annotated[
        Path, Option("--dir", help="The folder for the shop. If it has one already, its logs are reused.")
    ] = Path("demo"),
    days: Annotated[int, Option(min=1, max=365, help="Days of logs, up to yesterday.")] = 42,
    events: Annotated[int, Option(min=1000, max=100_000_000, help="About how many events in all.")] = 240_000,
) -> None:
    """Generate a synthetic shop's logs, train on them, and write a morning report."""
    Project.demo(folder, days=days, events=events, progress=_terminal)


@app.command()
def init(
    logs: Annotated[str, Argument(help="A file, a folder or a glob.")],
    config: Config = SITE,
    log_format: Annotated[str | None, Option("--format", help="The format, if it is not recognised.")] = None,
    timezone: Annotated[str | None, Option(help="The site's time zone, such as Europe/Berlin. Default: UTC.")] = None,
    date_order: Annotated[str | None, Option(help="dmy or mdy, for dates such as 03/04/2025.")] = None,
    force: Annotated[bool, Option("--force", help="Overwrite the settings file.")] = False,
) -> None:
    """Detect the format and columns of your logs, and write a site.toml for them."""
    _terminal.result(
        Project.init(logs, config, log_format=log_format, timezone=timezone, date_order=date_order, force=force)
    )


@app.command()
def run(config: Config = SITE, until: Until = None, accept: Accept = False, force: Force = False) -> None:
    """Do everything once: read the logs, build features, train, and publish the last day."""
    _project(config).run(until=until, accept=accept, force=force)


@app.command()
def sessionize(
    config: Config = SITE,
    first: From = None,
    until: Until = None,
    rebuild: Annotated[
        bool,
        Option("--rebuild", help="Drop all days and read the logs again, as a new session gap or time zone requires."),
    ] = False,
    drop_missing: Annotated[
        bool, Option("--drop-missing", help="Let --rebuild drop the rows of files that are gone.")
    ] = False,
    withdraw: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="Delete the rows of a removed file, or of a file's earlier versions. Give its path within the logs.",
        ),
    ] = None,
) -> None:
    """Read new and changed logs into events, rejected rows, purchases and sessions."""
    _project(config).sessionize(first=first, until=until, rebuild=rebuild, drop_missing=drop_missing, withdraw=withdraw)


@app.command()
def features(config: Config = SITE) -> None:
    """Build the training examples that are missing or stale."""
    _project(config).features()


@app.command()
def train(
    config: Config = SITE,
    target: AnyTarget = None,
    model: Annotated[str | None, Option(help=f"{_MODELS} Default: the one in the settings.")] = None,
    until: Until = None,
    tune: Annotated[
        bool, Option("--tune", help="Search the model's hyperparameters, and keep the best on the validation set.")
    ] = False,
    trials: Annotated[int | None, Option(min=1, help="Tune with this many trials. Default: up to 27.")] = None,
    outcome: AnyOutcome = None,
) -> None:
    """Train, test on later days, register a version, and promote it if it passes the gate."""
    _project(config).train(target, model=model, until=until, tune=tune, trials=trials, outcome=outcome)


@app.command()
def fit(folder: Annotated[str, Argument(help="A folder of prepared examples, as a path or a URI.")]) -> None:
    """Fit one model without Spark or Java. `train` calls this on the machine that [fitting] names."""
    Project.fit(folder, progress=_terminal)


@app.command()
def nightly(
    config: Config = SITE,
    day: Annotated[date | None, _day_option("--day", "The day to publish. Default: yesterday.")] = None,
    first: Annotated[date | None, _day_option("--from", "Publish each day in turn from this one.")] = None,
    accept: Accept = False,
    force: Force = False,
) -> None:
    """Read the new logs, score the day, and write its segments and its report."""
    _project(config).nightly(day, first=first, accept=accept, force=force)


@app.command()
def preview(
    config: Config = SITE,
    day: Annotated[
        date | None, _day_option("--day", "The day to score. Default: the last complete one that was read.")
    ] = None,
) -> None:
    """Show each segment's size, overlap and expected buyers, and publish nothing."""
    _project(config).preview(day)


@app.command()
def export(
    config: Config = SITE,
    day: Night = None,
    to: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="google, meta, ga4 or csv. Can be repeated. Default: those in the settings, or all that apply.",
        ),
    ] = None,
    segment: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A segment. Repeat it for several. Default: those in the settings, or all."),
    ] = None,
) -> None:
    """Write a night's segments as files for ad platforms and your CRM, with the people to remove."""
    _project(config).export(day, to=to, segment=segment)


@app.command()
def monitor(config: Config = SITE, day: Night = None) -> None:
    """Show live accuracy, drift and each segment's lift. Exit with 2 if a model needs retraining."""
    if alarms := _project(config).monitor(day).alarms:
        raise UserError(" ".join(alarms) + "\nCheck that the tags still work, and run `intentcast train`.")


@app.command()
def forget(
    config: Config = SITE,
    user: Annotated[list[str] | None, Option(metavar="ID", help="A user id. Each option can be repeated.")] = None,
    visitor: Annotated[list[str] | None, Option(metavar="ID", help="A visitor id or person id.")] = None,
    email: Annotated[list[str] | None, Option(metavar="ADDRESS", help="An address in the customer table.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Show what would be erased, and erase nothing.")] = False,
) -> None:
    """Erase a person, on all their devices, from every table and export. This cannot be undone."""
    _project(config).forget(user=user, visitor=visitor, email=email, dry_run=dry_run)


@app.command()
def explain(
    config: Config = SITE,
    # These are lists so that a repeated option is refused, where otherwise the last one would win.
    user: Annotated[list[str] | None, Option(metavar="ID", help="The person's user id.")] = None,
    visitor: Annotated[list[str] | None, Option(metavar="ID", help="Or their visitor id or person id.")] = None,
    email: Annotated[
        list[str] | None, Option(metavar="ADDRESS", help="Or their address in the customer table.")
    ] = None,
    day: Night = None,
    output: Annotated[
        str | None,
        Option(metavar="PATH", help="A new .html or .json file, or a folder. Default: a page in the current folder."),
    ] = None,
) -> None:
    """Show all that is held on a person, their scores and their segments, and answer their access request."""
    _project(config).explain(user=user, visitor=visitor, email=email, day=day, output=output)


@app.command()
def status(
    config: Config = SITE, as_json: Annotated[bool, Option("--json", help="Print it as JSON, for a monitor.")] = False
) -> None:
    """Show the last night, missing days, each model's age and alarms, and the exports. It starts no Spark."""
    result = _project(config).status()
    if as_json:
        print(json.dumps(to_jsonable_python(result), indent=2))
    else:
        _terminal.result(result)


@app.command()
def review(
    config: Config = SITE,
    target: AnyTarget = None,
    number: Number = None,
    outcome: OneOutcome = None,
) -> None:
    """Show a version's test metrics beside the champion's and the rule's, and the history of promotions."""
    for one in _project(config).review(target, version=number, outcome=outcome):
        _terminal.result(one)


@app.command()
def promote(
    target: OneTarget,
    why: Why,
    config: Config = SITE,
    number: Number = None,
    by: By = None,
    force: Annotated[
        bool, Option("--force", help="Promote a version that the gate refused, unless it has target leakage.")
    ] = False,
    outcome: OneOutcome = None,
) -> None:
    """Make a version the champion, which is the one that scores each night."""
    _terminal.result(_project(config).promote(target, why=why, version=number, by=by, force=force, outcome=outcome))


@app.command()
def rollback(target: OneTarget, why: Why, config: Config = SITE, by: By = None, outcome: OneOutcome = None) -> None:
    """Undo the last promotion."""
    _terminal.result(_project(config).rollback(target, why=why, by=by, outcome=outcome))


@app.command()
def study(
    name: Annotated[Study, Argument(help="The name of the study.")],
    config: Config = SITE,
    target: OneTarget = Target.SESSION,
    model: Annotated[
        list[str] | None,
        Option(help="The model to study. Repeat it for compare or ablation. Default: the study's own."),
    ] = None,
    cut: Annotated[
        Cut | None,
        Option(help="Where sessions are cut. Default: whole_session if [training] has a funnel, or else its cut."),
    ] = None,
    until: Until = None,
    repeats: Annotated[int, Option(min=1, help="How often the order study shuffles the steps.")] = 5,
    trials: Annotated[
        int, Option(min=1, help="How many hyperparameter sets the compare study tries for lightgbm.")
    ] = 12,
    outcome: OneOutcome = None,
) -> None:
    """Run a study, write its page into the warehouse, and log it to MLflow."""
    _project(config).study(
        name, target=target, model=model, cut=cut, until=until, repeats=repeats, trials=trials, outcome=outcome
    )
