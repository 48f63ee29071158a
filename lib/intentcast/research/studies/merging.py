"""Measures what merging old steps saves, and what it costs."""

from statistics import median

import numpy as np

from intentcast.evaluation.metrics import Slice, estimate
from intentcast.evaluation.summary import TOO_FEW
from intentcast.reporting import charts
from intentcast.reporting.page import Page, Section, TextTable
from intentcast.research.models.kinds import PUBLISHED_LIMITS
from intentcast.research.studies.context import Result, StudyContext, aucs
from intentcast.training.fitted import Fitted

_PUBLISHED_KEPT = 0.975


def merging(context: StudyContext) -> Result:
    """Fit one model with each scheme of merging and with none, and return the accuracy kept and the time saved."""
    model = context.one_model("bilstm_simple", needs="tokens")
    # One limit for all, or cutting steps off would pass for merging them.
    limit = context.settings.length_limit or PUBLISHED_LIMITS["fibonacci"]
    fits = context.fit_each(
        {scheme: context.recipe(model, merging=scheme, length_limit=limit) for scheme in ("none", *PUBLISHED_LIMITS)}
    )
    tested = context.evaluate(fits)

    # A threshold of a half on balanced classes is the base rate, once the probabilities are true.
    plain = fits["none"]
    scores = {name: figures.balanced_accuracies(plain.prepared.base_rate) for name, figures in tested.models.items()}
    kept = {name: estimate(scores[name] / scores["none"]) for name in PUBLISHED_LIMITS}

    def saved(name: str) -> tuple[float, float]:
        return 1 - fits[name].prepared.mean_steps / plain.prepared.mean_steps, 1 - _epoch_seconds(
            fits[name]
        ) / _epoch_seconds(plain)

    rows = [
        (
            name,
            f"{tested.models[name].auc:.3f}",
            f"{estimate(scores[name]):.3f}",
            *((f"{kept[name]:.1%}", *(f"{share:.0%}" for share in saved(name))) if name in kept else ("",) * 3),
        )
        for name in fits
    ]
    fibonacci = kept["fibonacci"]
    verdict = (
        "holds"
        if fibonacci.low >= _PUBLISHED_KEPT
        else "does not hold"
        if fibonacci.high < _PUBLISHED_KEPT
        else "lies within that interval"
    )
    finding = (
        f"Fibonacci merging keeps {fibonacci:.1%} of the score of {model} with {saved('fibonacci')[0]:.0%} "
        "fewer steps. "
        + (f"With {tested.buyers} buyers it is {TOO_FEW}." if tested.too_few else f"The published 97.5% {verdict}.")
    )
    section = Section(
        "Each scheme",
        f"Each starts from the latest {limit} steps. "
        "The score is the publication's: balanced accuracy, the mean of the two classes' recalls. Time is "
        "that of a typical epoch after the first.",
        TextTable(("Merging", "AUC", "Balanced accuracy", "Score kept", "Steps saved", "Time saved"), rows),
        [charts.intervals("Score kept", kept, "Of the score without merging", _PUBLISHED_KEPT, percent=True)],
    )
    estimates = aucs(tested) | {f"{name} kept": one for name, one in kept.items()}
    return Result(
        Page(
            "What does merging old steps cost?",
            finding,
            [section, _by_class(tested, plain.prepared.base_rate), context.method(tested)],
        ),
        estimates,
    )


def _by_class(tested: Slice, threshold: float) -> Section:
    rows = []
    for name, figures in tested.models.items():
        found, spared = (recalls[0] for recalls in figures.recalls(threshold))
        precisions = []
        for buying in (0.5, figures.buying.sum() / tested.examples):
            right = np.array([buying * found, (1 - buying) * spared])
            wrong = np.array([(1 - buying) * (1 - spared), buying * (1 - found)])
            precisions += list(right / (right + wrong).clip(1e-12))
        rows.append((name, *(f"{value:.3f}" for value in (found, spared, *precisions))))
    header = (
        "Merging",
        "Recall: buy",
        "not",
        "Precision if balanced: buy",
        "not",
        "Precision as they come: buy",
        "not",
    )
    return Section("Each class", table=TextTable(header, rows))


def _epoch_seconds(fitted: Fitted) -> float:
    """Return the median seconds of an epoch. The first is left out, since it includes compiling."""
    seconds = next(curve for name, curve in fitted.curves.items() if name.endswith("_seconds"))
    return median(seconds[1:] or seconds)
