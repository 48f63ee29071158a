"""Charts as SVG images that sit inside a page."""

import io
from base64 import b64encode
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
from cycler import cycler
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullFormatter, PercentFormatter
from numpy.typing import ArrayLike

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333"]
_PERCENT = FuncFormatter(lambda value, _: f"{100 * value:.3g}%")


@dataclass
class Chart:
    """A chart's title, and its SVG as a data URI."""

    title: str
    source: str = ""


@contextmanager
def _drawing(chart: Chart, x: str, y: str = "", size: tuple[float, float] = (3.6, 3.4)) -> Iterator[Axes]:
    with rc_context(
        {
            "axes.prop_cycle": cycler(linestyle=["-", "--"]) * cycler(color=_COLOURS),
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.grid": True,
            "axes.axisbelow": True,
            "grid.color": "#e6e9ee",
            "font.size": 9,
            "legend.frameon": False,
            # Without this, Matplotlib would render a page name such as $5-$10 as a formula.
            "text.parse_math": False,
        }
    ):
        figure = Figure(size, layout="constrained")
        axes = figure.subplots()
        axes.set(xlabel=x, ylabel=y)
        figure.suptitle(chart.title, x=0.02, ha="left", fontweight="bold", fontsize=10)
        yield axes
        image = io.BytesIO()
        figure.savefig(image, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Type", "Format")))
    chart.source = f"data:image/svg+xml;base64,{b64encode(image.getvalue()).decode()}"


def _rows(axes: Axes, names: Sequence[str]) -> np.ndarray:
    axes.set_yticks(range(len(names)), [name if len(name) <= 48 else f"{name[:20]}…{name[-27:]}" for name in names])
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.grid(False, axis="y")
    return np.arange(len(names))


def _tall(rows: int, names: Sequence[str]) -> tuple[float, float]:
    return 3.6 + 0.06 * min(48, max(map(len, names), default=0)), 1.0 + 0.25 * rows


def curves(title: str, lines: Mapping[str, tuple[ArrayLike, ArrayLike]], x: str, y: str) -> Chart:
    """Return a line chart of shares against shares, such as ROC curves, with the diagonal of a random ranking."""
    many = len(lines) > 4
    with _drawing(chart := Chart(title), x, y, (5.4, 4.6) if many else (3.6, 3.4)) as axes:
        for name, points in lines.items():
            axes.plot(*points, label=name, linewidth=1.4)
        axes.plot([0, 1], [0, 1], ":", color="grey")
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.legend(loc="lower right", fontsize=8)
    return chart


def reliability(lines: Mapping[str, tuple[np.ndarray, np.ndarray]]) -> Chart:
    """Return a calibration plot on log axes. Each line is a pair of predicted and actual rates."""
    with _drawing(chart := Chart("Calibration"), "Predicted rate", "Actual rate") as axes:
        for name, (predicted, actual) in lines.items():
            axes.plot(predicted.clip(1e-5), actual.clip(1e-5), marker="o", markersize=3, label=name)
        both = np.concatenate([part for line in lines.values() for part in line]).clip(1e-5)
        ends = (both.min() / 2, min(1, both.max() * 2))
        axes.plot(ends, ends, ":", color="grey")
        axes.set(xscale="log", yscale="log")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(_PERCENT)
            axis.set_minor_formatter(NullFormatter())
        axes.legend(loc="lower right", fontsize=8)
    return chart


def bars(title: str, values: Mapping[str, float], x: str, percent: bool = False) -> Chart:
    """Return a horizontal bar chart, with negative values in a second colour."""
    with _drawing(chart := Chart(title), x, size=_tall(len(values), list(values))) as axes:
        axes.barh(
            _rows(axes, list(values)),
            list(values.values()),
            color=[_COLOURS[int(value < 0)] for value in values.values()],
        )
        if percent:
            axes.xaxis.set_major_formatter(_PERCENT)
    return chart


def intervals(
    title: str, estimates: Mapping[str, Sequence[float]], x: str, mark: float | None = None, percent: bool = False
) -> Chart:
    """Return a chart of estimates, each given as (value, low, high), with a vertical line at `mark`."""
    with _drawing(chart := Chart(title), x, size=_tall(len(estimates), list(estimates))) as axes:
        places = _rows(axes, list(estimates))
        value, low, high = np.array(list(estimates.values()), float).reshape(-1, 3).T
        axes.hlines(places, low, high, color=_COLOURS[0])
        axes.plot(value, places, "o", color=_COLOURS[0], markersize=5)
        if mark is not None:
            axes.axvline(mark, color="grey", linestyle=":")
        if percent:
            axes.xaxis.set_major_formatter(_PERCENT)
    return chart


def fan(title: str, ticks: Sequence[str], lines: np.ndarray, x: str) -> Chart:
    """Return a chart with one faint line of probabilities for each row of `lines`, and their median."""
    with _drawing(chart := Chart(title), x, "Score") as axes:
        axes.plot(lines.T, "-", color=_COLOURS[0], alpha=0.25, linewidth=0.8)
        axes.plot(np.median(lines, axis=0), "-", color=_COLOURS[1], linewidth=2, label="median")
        axes.set_xticks(range(len(ticks)), ticks)
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter(_PERCENT)
        axes.yaxis.set_minor_formatter(NullFormatter())
        axes.legend(fontsize=8)
    return chart


def gains(title: str, everyone: ArrayLike, buyers: ArrayLike, label: str, positives: str = "buyers") -> Chart:
    """Return a cumulative gains chart for non-specialists: the top tenth is marked, and the diagonal is labelled."""
    tenth = float(np.interp(0.1, np.asarray(everyone), np.asarray(buyers)))
    with _drawing(chart := Chart(title), "People, likeliest first", f"Share of the {positives}", (4.0, 3.2)) as axes:
        axes.plot(everyone, buyers, label=label, linewidth=2)
        axes.plot([0, 1], [0, 1], ":", color="grey", label="picking at random")
        axes.plot([0.1, 0.1], [0, tenth], "-o", color=_COLOURS[1], linewidth=1, markevery=[1])
        axes.annotate(f"top tenth: {tenth:.0%}", (0.1, tenth), (8, -12), textcoords="offset points", color=_COLOURS[1])
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.legend(loc="lower right", fontsize=8)
    return chart


def by_day(title: str, lines: Mapping[str, Mapping[date, float]], y: str) -> Chart:
    """Return a daily line chart whose axis starts at zero. A missing day shows as a gap."""
    first, last = (end(day for line in lines.values() for day in line) for end in (min, max))
    days = [first + timedelta(days=offset) for offset in range((last - first).days + 1)]
    legend_rows = -(-len(lines) // 2) if len(lines) > 1 else 0
    with _drawing(chart := Chart(title), "", y, (4.0, 2.3 + 0.2 * legend_rows)) as axes:
        for name, line in lines.items():
            axes.plot([line.get(day, np.nan) for day in days], marker="o", markersize=3, label=name)
        ticks = range(len(days) - 1, -1, -max(1, -(-len(days) // 5)))
        axes.set_xticks(ticks, [f"{days[tick].day} {days[tick]:%b}" for tick in ticks])
        axes.set_ylim(0, 1.1 * max(1, *(value for line in lines.values() for value in line.values())))
        axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
        axes.yaxis.set_major_formatter("{x:,.0f}")
        if legend_rows:
            axes.figure.legend(loc="outside lower center", ncols=2, fontsize=8)
    return chart
