"""Prints the result of `explain`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from intentcast.cli.console import say, show_table
from intentcast.errors import listing
from intentcast.results import ExplainResult

if TYPE_CHECKING:
    from intentcast.privacy.decisions import Decisions, Standing
    from intentcast.privacy.held import Held
    from intentcast.privacy.scores import Score

_LATEST_SHOWN = 5
_CONSENT = {True: "yes", False: "no", None: "not recorded"}


def render_explain(result: ExplainResult) -> None:
    _person(result.held)
    _held(result.held)
    _orders(result.held)
    _scores(result.scores)
    if result.night:
        _night(result.night)
    elif not result.held.is_forgotten:
        say("\nNo night has been published, so they are in no segment.")
    say(f"\nThe answer to an access request, which only you can read: {result.path}")


def _line(text: str, indent: int = 1, style: str = "") -> None:
    """A line break or a change of direction in a user's text must not pass for a line of ours."""
    say("  " * indent + "".join(letter if letter.isprintable() else "?" for letter in text), style)


def _person(held: Held) -> None:
    say("\nWho they are", "bold")
    if held.is_forgotten:
        _line("They have been forgotten. What follows is all that remains.", style="yellow")
    _line(f"Logins: {listing(held.users) or 'none'}")
    _line(f"Devices: {listing(held.devices, 8) or 'none'}")
    if held.shared_devices:
        _line(f"Devices shared with others: {held.shared_devices:,}. Only their logged-in rows there are included.")
    _line(f"Consent: {_CONSENT[held.consent]}")


def _held(held: Held) -> None:
    say("\nWhat is held", "bold")
    rows = [(name, f"{len(rows):,}", _days(row["day"] for row in rows)) for name, rows in held.tables.items()]
    if held.customer:
        rows.append(("your customer table", f"{len(held.customer):,}", ""))
    if rows:
        show_table(("Table", "Rows", "Days"), rows)
    for one in held.recipients:
        latest = "in the latest file" if one.is_listed else "not in the latest file"
        _line(f"Exported in {one.destination}/{one.segment}: {_days(one.nights) or 'earlier'}; {latest}")
    for removal in held.removals:
        when = f"in the removal file of {removal.day}" if removal.day else "waiting for the next export"
        _line(f"A removal from {removal.destination}/{removal.segment} is {when}.")


def _days(days: Iterable[object]) -> str:
    each = sorted(set(map(str, days)))
    return f"{len(each):,} from {each[0]} to {each[-1]}" if each[1:] else "".join(each)


def _orders(held: Held) -> None:
    for title, rows in (("Orders", held.orders), ("Refunds", held.refunds)):
        if rows:
            say(f"\n{title}: {len(rows):,}{', of which the latest' * (len(rows) > _LATEST_SHOWN)}", "bold")
        for row in rows[-_LATEST_SHOWN:]:
            amount = f"{row['value']:,.2f} {row['currency'] or ''}" if isinstance(row["value"], float) else "no value"
            _line(f"{row['time'][:16].replace('T', ' ')} UTC  {row['order_id'] or 'no id'}  {amount}".rstrip())


def _scores(scores: list[Score]) -> None:
    say("\nLatest scores" if scores else "\nNo scores", "bold")
    several = len({one.person_id for one in scores} - {None}) > 1
    rows = [
        (one.meaning + f", as {one.person_id}" * bool(several and one.person_id), one.text, str(one.day), _model(one))
        for one in scores
    ]
    if rows:
        show_table(("Score", "Value", "Night", "Model"), rows)


def _model(score: Score) -> str:
    return f"{score.target}, version {score.model_version}" if score.model_version else ""


def _night(night: Decisions) -> None:
    for profile in night.profiles:
        say()
        named = f" as {profile.person_id}" if night.profiles[1:] else ""
        _line(f"Segments on {night.day}{named}{f', in the {profile.arm} arm' if profile.arm else ''}", 0, "bold")
        for one in sorted(profile.segments.values(), key=lambda one: not one.is_member):
            _standing(one)
    for note in night.notes:
        _line(note, style="yellow")


def _standing(one: Standing) -> None:
    if one.is_member:
        _line(f"In   {one.segment}{': ' * bool(one.definition)}{one.definition}", style="green")
    else:
        _line(f"Out  {one.segment}")
    if reasons := [reason for reason in one.reasons if reason != one.definition]:
        _line(f"Reasons: {'; '.join(reasons)}", 4)
    for cause in one.causes.values():
        _line(cause, 4)
    if one.change:
        _line(one.change, 4, "yellow")
    for outcome in dict.fromkeys(sent.why_not for sent in one.exports):
        places = listing(sent.destination for sent in one.exports if sent.why_not == outcome)
        _line(f"Not exported to {places}: {outcome}" if outcome else f"Exported to {places}", 4)
