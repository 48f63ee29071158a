"""`explain`: all that is held on one person, their scores and segments, and a file that answers their request."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path

from intentcast.errors import UserError
from intentcast.privacy.answer import access_answer
from intentcast.privacy.answer_file import answer_path, write_answer
from intentcast.privacy.decisions import find_decisions
from intentcast.privacy.held import find_held
from intentcast.privacy.request import resolve_request
from intentcast.privacy.scores import latest_scores
from intentcast.privacy.subject import find_subject
from intentcast.results import ExplainResult
from intentcast.run import Run
from intentcast.storage.read_only import discarded_transaction
from intentcast.storage.tables import SEGMENTS


def explain(
    run: Run,
    users: Sequence[str] = (),
    visitors: Sequence[str] = (),
    emails: Sequence[str] = (),
    day: date | None = None,
    output: Path | str | None = None,
) -> ExplainResult:
    """Explain the person with this one id or address on a published night, which is the latest by default."""
    if len(users) + len(visitors) + len(emails) != 1:
        raise UserError("Say whom to explain with one --user, --visitor or --email.")
    day = run.published(day) if day or run.warehouse.days(SEGMENTS) else None
    path, night = answer_path(output, run.warehouse.root), None

    with discarded_transaction(run.warehouse, run.spark) as transaction:
        with run.stage("Looking for their rows"):
            subject = find_subject(run, transaction, resolve_request(run, users, visitors, emails))
            held = find_held(run, subject)
        if day and not held.is_forgotten:
            with run.stage(f"Evaluating {day} again"):
                night = find_decisions(run, transaction, subject, day)
    scores = latest_scores(run.site, held, day) if day else []
    write_answer(path, access_answer(run.site, held, scores, night))
    return run.deliver(ExplainResult(held, scores, night, path))
