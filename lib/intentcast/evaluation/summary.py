"""Puts an evaluation into the forms that people read: metrics for MLflow, and a table."""

import math
import re
from collections.abc import Mapping

from intentcast.evaluation.gate import CHALLENGER, CHAMPION
from intentcast.evaluation.metrics import Estimate, Slice
from intentcast.evaluation.revenue import RevenueMetrics
from intentcast.models.rule import RULE

TOO_FEW = "too few to tell"


def with_bounds(estimates: Mapping[str, Estimate]) -> dict[str, float]:
    """Return each estimate as the metrics `name`, `name_low` and `name_high`, leaving out any that is not finite."""
    values = {
        name + end: value
        for name, one in estimates.items()
        for end, value in zip(("", "_low", "_high"), one, strict=True)
    }
    return {name: value for name, value in values.items() if math.isfinite(value)}


def metrics(slices: Mapping[str, Slice]) -> dict[str, float]:
    """Return MLflow metrics: `<slice>/<metric>` for the challenger, and `<slice>/<model>_<metric>` for the others."""
    found: dict[str, float] = {}
    for name, part in slices.items():
        folder = re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")
        estimates: dict[str, Estimate] = {}
        for model, figures in part.models.items():
            prefix = "" if model == CHALLENGER else f"{model}_"
            estimates |= {
                f"{prefix}auc": figures.auc,
                f"{prefix}top_tenth": figures.top_tenth,
                f"{prefix}predicted_over_actual": figures.predicted_over_actual,
            }
            if model != CHALLENGER:
                estimates[f"lead_over_{model}"] = part.models[CHALLENGER].lead_over(figures)
        values = {"examples": part.examples, "buyers": part.buyers} | with_bounds(estimates)
        found |= {f"{folder}/{figure}": value for figure, value in values.items()}
    return found


def lead(part: Slice, model: str, over: str) -> str:
    """Return the AUC of `model` minus that of `over` as text, or `TOO_FEW` if the slice has too few buyers."""
    return TOO_FEW if part.too_few else f"{part.models[model].lead_over(part.models[over]):+.3f}"


def revenue_metrics(revenue: Mapping[str, RevenueMetrics]) -> dict[str, float]:
    """Return MLflow metrics: `revenue/<metric>` for the challenger, and `revenue/rule_<metric>` for the rule."""
    estimates = {"revenue/lead_over_rule": revenue[CHALLENGER].lead_over(revenue[RULE])} if revenue else {}
    for model, figures in revenue.items():
        prefix = "revenue/" if model == CHALLENGER else f"revenue/{model}_"
        estimates |= {f"{prefix}gini": figures.gini, f"{prefix}predicted_over_actual": figures.predicted_over_actual}
    return with_bounds(estimates)


def table(
    slices: Mapping[str, Slice], brief: bool = False, positives: str = "buyers"
) -> tuple[list[str], list[list[str]]]:
    """Return a header and rows with the challenger's AUC beside the rule's and, unless `brief`, the champion's."""
    others = [name for name in (RULE, CHAMPION)[: 1 if brief else 2] if name in next(iter(slices.values())).models]
    header = ["Slice", positives.capitalize(), "AUC (95% interval)"]
    header += [word for name in others for word in (name.title(), "Lead")]
    rows = []
    for name, part in slices.items():
        beside = [
            text for other in others for text in (f"{part.models[other].auc.value:.3f}", lead(part, CHALLENGER, other))
        ]
        cells = [f"{part.models[CHALLENGER].auc:.3f}", *beside]
        rows.append(
            [
                name,
                f"{part.buyers:,}",
                *("" if "nan" in cell or (not part.has_an_auc and cell != TOO_FEW) else cell for cell in cells),
            ]
        )
    return header, rows
