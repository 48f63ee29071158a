"""Why a model scores as it does: Shapley values, ICE curves and a local surrogate."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import shap
from scipy.special import logit
from sklearn.linear_model import Ridge

from intentcast.evaluation.importance import FACTORS, mixed
from intentcast.evaluation.metrics import Estimate
from intentcast.models.bundle import Model
from intentcast.models.inputs.raw import column
from intentcast.reporting import charts
from intentcast.reporting.page import Page, Section, TextTable
from intentcast.research.studies.context import Result

_EXPLAINED, _BACKGROUND, _CURVES, _NEIGHBOURS = 60, 20, 40, 3000
_HOUR, _DAY = 3600, 86_400

# For each curve: its column, the columns that cannot exceed it, and its points.
_ICE = {
    "Page views in the look-back": (
        "page_views",
        ("page_views_week", "page_views_day"),
        {str(n): n for n in (1, 2, 5, 10, 20, 50)},
    ),
    "Carts in the look-back": ("carts", ("carts_week", "carts_day"), {str(n): n for n in (0, 1, 2, 4, 8)}),
    "Time since first seen": (
        "seconds_since_first",
        ("seconds_since_event", "seconds_between_visits"),
        {"1 min": 60, "1 h": _HOUR, "1 day": _DAY, "1 week": 7 * _DAY, "4 weeks": 28 * _DAY},
    ),
}


def explain(model: Model, name: str, sample: pa.Table) -> Result:
    """Return the page that explains `model`, which is called `name`, on a weighted `sample` of examples."""
    random = np.random.default_rng(0)

    def logits(donors: np.ndarray) -> np.ndarray:
        return logit(model.predict(mixed(sample, donors)).clip(1e-9, 1 - 1e-9))

    def whole(rows: np.ndarray) -> np.ndarray:
        return np.repeat(rows[:, None], len(FACTORS), axis=1)

    share = column(sample, "weight") / column(sample, "weight").sum()
    typical = random.choice(len(sample), _NEIGHBOURS, p=share)
    scores = logits(whole(np.arange(len(sample))))
    top = share * (scores >= np.quantile(scores[typical], 0.9))
    explained = random.choice(len(sample), _EXPLAINED, p=top / top.sum())

    values = shapley(logits, whole(explained), whole(typical[:_BACKGROUND]))
    means = values[random.integers(len(values), size=(1000, len(values)))].mean(axis=1)
    pushes = {
        factor: Estimate(values[:, n].mean(), *np.percentile(means[:, n], [2.5, 97.5]))
        for n, factor in enumerate(FACTORS)
        if values[:, n].any()
    }
    pushes = dict(sorted(pushes.items(), key=lambda item: -item[1].value))

    best = int(scores.argmax())
    weights, fit = surrogate(logits, best, typical, random)
    leaders = " and ".join(f"{factor}, by {one:+.2f}" for factor, one in list(pushes.items())[:2])
    finding = (
        f"What most lifts the log-odds of the top tenth in {name}: {leaders}."
        if pushes
        else f"No factor moves the scores of {name}."
    )
    sections = [
        Section(
            "Shapley values",
            f"How far each factor lifts the log-odds of {len(explained)} high-scoring examples above those of "
            f"{_BACKGROUND} ordinary ones. "
            "An example's values add up to that difference. Intervals are 95%, and resample the explained examples.",
            TextTable(("Factor", "Mean value"), [(factor, f"{one:+.2f}") for factor, one in pushes.items()]),
            [charts.intervals("Mean Shapley value", pushes, "Log-odds", 0)],
        ),
        Section(
            "ICE curves",
            f"Each line is one of {_CURVES} examples, half of them high-scoring, with one count changed and "
            "its steps left as they were.",
            charts=_ice(model, sample.take(np.concatenate([explained[: _CURVES // 2], typical[: _CURVES // 2]]))),
        ),
        Section(
            "A local surrogate",
            f"The highest-scoring example has a score of {1 / (1 + np.exp(-scores[best])):.1%}. A linear "
            "model of which of its factors are kept, "
            f"fitted to {_NEIGHBOURS:,} mixtures of it with ordinary examples, explains {fit:.0%} of the "
            "variance in log-odds around it.",
            charts=[charts.bars("What keeping each factor adds", weights, "Log-odds")],
        ),
    ]
    return Result(
        Page("Why does it score as it does?", finding, sections),
        {f"shapley {factor}": one for factor, one in pushes.items()},
    )


def shapley(logits: Callable[[np.ndarray], np.ndarray], explained: np.ndarray, background: np.ndarray) -> np.ndarray:
    """Return Shapley values `(examples, factors)`. A factor's value is passed to SHAP as the row that it comes from."""
    masker = shap.maskers.Independent(background.astype(float), max_samples=len(background))
    explainer = shap.PermutationExplainer(logits, masker, seed=0)
    evaluations = 4 * (2 * len(FACTORS) + 1)
    return explainer(explained.astype(float), max_evals=evaluations, batch_size=evaluations, silent=True).values


def surrogate(
    logits: Callable[[np.ndarray], np.ndarray], row: int, others: np.ndarray, random: np.random.Generator
) -> tuple[dict[str, float], float]:
    """Fit a local linear model around `row`. Return each factor's coefficient, the largest first, and its R squared."""
    kept = random.random((len(others), len(FACTORS))) < 0.7
    outputs, nearness = (logits(np.where(kept, row, others[:, None])), np.exp(-((1 - kept.mean(axis=1)) ** 2) / 0.25))
    line = Ridge().fit(kept, outputs, nearness)
    return dict(sorted(zip(FACTORS, line.coef_, strict=True), key=lambda item: -item[1])), line.score(
        kept, outputs, nearness
    )


def _ice(model: Model, examples: pa.Table) -> list[charts.Chart]:
    def scores(name: str, parts: tuple[str, ...], value: float) -> np.ndarray:
        changed = {name: np.full(len(examples), float(value))}
        changed |= {part: np.minimum(column(examples, part), value) for part in parts}
        if name == "carts":
            since = np.fmin(column(examples, "seconds_since_cart"), column(examples, "seconds_since_first"))
            changed["seconds_since_cart"] = since if value else np.full(len(examples), np.nan)
        return model.predict(pa.table(dict(zip(examples.column_names, examples.columns, strict=True)) | changed)).clip(
            1e-6
        )

    return [
        charts.fan(title, list(points), np.column_stack([scores(name, parts, value) for value in points.values()]), "")
        for title, (name, parts, points) in _ICE.items()
    ]
