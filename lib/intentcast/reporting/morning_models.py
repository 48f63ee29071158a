"""The morning report's cards on the models: how well they rank, and whether they can be trusted."""

from collections.abc import Iterator, Sequence
from datetime import date

import numpy as np

from intentcast.models.rule import UNFITTED
from intentcast.monitoring.drift import ALL_SCORES, forecast_gains
from intentcast.monitoring.model_findings import ModelFindings
from intentcast.reporting import charts
from intentcast.reporting.card import Card, in_words
from intentcast.schemas import Target

MODEL_OF = {
    Target.VISITOR: "visitors' purchases",
    Target.SESSION: "intent in a visit",
    Target.CHURN: "who stays away",
    Target.CUSTOMER: "customers' next orders",
}
"""What each target's model is of, in a marketer's words."""

_RULE_GOES_BY = {
    Target.CHURN: "the last visit, active days and page views",
    Target.CUSTOMER: "how lately, how often and for how long they have ordered",
}


def gains_card(model: ModelFindings, horizon: int) -> Card:
    """Return the card on the share of the positive labels in the top tenth, measured or else forecast."""
    served, pooled = model.served, model.live_accuracy and model.live_accuracy.pooled
    who, positives = "customers" if served.target is Target.CUSTOMER else "people", served.target.positives
    did, done = ("came back", "come back") if served.target is Target.CHURN else ("bought", "bought")
    if pooled and pooled.part.has_an_auc:
        tenth, curve = pooled.ranks.top_tenth, pooled.ranks.curves()
        text = (
            f"Of the {who} scored on {_span(pooled.nights)}, {pooled.part.buyers:,} {did} within {horizon} days. "
            f"Allowing for luck, the share is between {tenth.low:.0%} and {tenth.high:.0%}."
        )
        if served.target is Target.VISITOR:
            text += " Someone who bought on their first visit could not be scored, and is not counted."
        title = f"{positives.capitalize()} found"
        chart = charts.gains(title, curve["everyone"], curve["buyers"], "what happened", positives)
        return Card(f"The top tenth holds {tenth.value:.0%} of {positives}", [text], chart=chart)

    text = f"It can be measured once ten scored {who} have {done} and their {horizon} days are over."
    if served.model == UNFITTED or ALL_SCORES not in served.profile:
        return Card("Too early to say how well the ranking works", [text])
    everyone, buyers = forecast_gains(served.profile)
    return Card(
        f"The top tenth should hold {np.interp(0.1, everyone, buyers):.0%} of buyers",
        [f"This is the model's own forecast. {text}"],
        chart=charts.gains("Buyers expected", everyone, buyers, "the model's forecast"),
    )


def health_card(model: ModelFindings) -> Card:
    """Return the card on one model: its age, its live figures, its level and any alarms."""
    served, alarms, accuracy = model.served, model.alarms(), model.measurements.accuracy
    learnt = f"It learnt from the logs up to {in_words(served.last_day)}." if served.last_day else ""
    tone = "quiet"
    if model.is_rule:
        goes_by = _RULE_GOES_BY.get(served.target, "recent visits, page views and carts")
        title, learnt = "A simple rule serves for now", f"It goes by {goes_by}, until a model beats it. {learnt}"
    elif served.target is Target.SESSION:
        title = "The model is checked only when it is trained"
    elif accuracy and accuracy.is_tested:
        title, tone = "The model works as it should", "good"
    else:
        title = "The model has yet to be checked against what happened"
    if alarms:
        title, tone = "The model needs retraining", "bad"
    lines = [learnt, *alarms, *_forecasts(model), *model.notes()]
    return Card(title, lines, tone, f"{MODEL_OF[served.target].capitalize()}, version {served.version}")


def skipped_card(target: Target) -> Card:
    """Return the card on a target that is switched on, but has no model."""
    lines = ["Nobody has this score. Training makes a model once the logs hold enough to learn from."]
    return Card("There is no model yet", lines, "quiet", MODEL_OF[target].capitalize())


def _forecasts(model: ModelFindings) -> Iterator[str]:
    live = model.measurements
    if (kept := live.accuracy) and kept.auc is not None:
        one, other = ("stayed away", "came back") if model.served.target is Target.CHURN else ("bought", "did not")
        yield (
            f"On {_span(kept.nights)} it ranked someone who {one} above someone who {other} {kept.auc:.0%} of the "
            "time. Guessing would give 50%."
        )
        if kept.predicted_over_actual is not None:
            positives = model.served.target.positives
            yield f"It forecast {100 * kept.predicted_over_actual:,.0f} {positives} for every 100 that there were."
    if live.revenue and (ratio := live.revenue.predicted_over_actual) is not None:
        yield f"On {_span(live.revenue.nights)} it forecast {100 * ratio:,.0f} in revenue for every 100 that came in."


def _span(nights: Sequence[date]) -> str:
    return " to ".join(dict.fromkeys(in_words(nights[place]) for place in (0, -1)))
