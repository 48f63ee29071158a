"""Picks a person's latest published scores from their rows, and says what each one means."""

from dataclasses import dataclass
from datetime import date

from intentcast.config.site import Site
from intentcast.models.rule import UNFITTED
from intentcast.privacy.held import Held, Row
from intentcast.privacy.replay import PUBLISHED_IN
from intentcast.run import outcome_key
from intentcast.schemas import CHURN_DAYS, CUSTOMER_HORIZON_DAYS, Target
from intentcast.segments.standing import measure_text

_TOTALS = {
    "past_revenue": "Past revenue, less refunds",
    "orders": "Past orders",
    "days_since_order": "Days since the last order",
}
_MEANINGS = {
    Target.VISITOR: {
        "probability": "Chance of {goal} in the next {days} days",
        "percentile": "Rank by that chance among visitors, from 0 to 100",
        "expected_revenue": "Expected revenue in the next {days} days",
    },
    Target.SESSION: {"intent": "How close that day's closest visit came to {goal}, from 0 to 1"},
    Target.CHURN: {"churn_probability": f"Chance of no visit in the next {CHURN_DAYS} days"},
    Target.CUSTOMER: {
        "probability": f"As a customer: chance of {{goal}} in the next {CUSTOMER_HORIZON_DAYS} days",
        "expected_revenue": f"As a customer: expected revenue in the next {CUSTOMER_HORIZON_DAYS} days",
        **_TOTALS,
    },
}


@dataclass(frozen=True)
class Score:
    """One published number about a person."""

    outcome: str
    target: Target
    column: str
    day: date
    person_id: str | None
    """It is None for a session's score."""
    value: float
    text: str
    """The value as it is shown."""
    meaning: str
    model_version: int | None
    """It is None for a total, which no model gives."""


def latest_scores(site: Site, held: Held, night: date) -> list[Score]:
    """Return each score as of the last day up to `night` that has it, once for each `person_id` of theirs."""
    found = []
    for outcome in site.outcome_names:
        key, goal = outcome_key(site, outcome), "a purchase" if outcome == "purchase" else f"“{outcome}”"
        for target, meanings in _MEANINGS.items():
            table, version = PUBLISHED_IN[target]
            rows = held.tables.get(table.of_outcome(key).name, []) if table.per_outcome or not key else []
            for column, meaning in meanings.items():
                meaning = meaning.format(goal=goal, days=site.features.horizon_days)
                for row in _latest(rows, column, night):
                    day, value = date.fromisoformat(row["day"]), row[column]
                    is_a_guess = column == "probability" and row["model"] == UNFITTED
                    text = measure_text(column, value) + " (uncalibrated)" * is_a_guess
                    number = None if column in _TOTALS else row[version]
                    found.append(
                        Score(outcome, target, column, day, row.get("person_id"), value, text, meaning, number)
                    )
    return found


def _latest(rows: list[Row], column: str, night: date) -> list[Row]:
    """A person's devices share a score. Of a day's sessions, the highest is taken."""
    scored = [row for row in rows if row[column] is not None and row["day"] <= str(night)]
    last = max((row["day"] for row in scored), default=None)
    lowest_first = sorted((row for row in scored if row["day"] == last), key=lambda row: row[column])
    return list({row.get("person_id"): row for row in lowest_first}.values())
