"""How buying varies with a session's length, pace, sections and categories."""

from itertools import combinations

import numpy as np
import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from intentcast.evaluation.metrics import GROUPS, Estimate, rate, resampling_group
from intentcast.reporting import charts
from intentcast.reporting.page import Page, Section, TextTable
from intentcast.research.studies.context import Result

_MOST_NAMES = 12
_PAIRED = 4
_COUNTS = (1, 2, 3, 5, 8, 13, 21)
_SECONDS = (0, 5, 15, 30, 60, 120)


def _band(value: Column, edges: tuple[int, ...]) -> Column:
    """Return the highest of `edges` that the value reaches, as a string."""
    return F.coalesce(*(F.when(value >= edge, str(edge)) for edge in reversed(edges)))


def _band_name(edge: str, edges: tuple[int, ...]) -> str:
    low = int(edge)
    high = next((other - 1 for other in edges if other > low), None)
    return f"{low} or more" if high is None else str(low) if high == low else f"{low} to {high}"


def explore(sessions: DataFrame, cut: str) -> Result:
    """Return the page of purchase rates for `sessions`, one labelled example each. `cut` describes where they end."""
    views, pages = F.col("page_views_in_sequence"), F.array_remove(F.array_distinct("step_pages"), "")
    described = sessions.select(
        "person_id",
        "label",
        F.array(_band(views, _COUNTS)).alias("pages"),
        F.array(_band(F.size(pages), _COUNTS)).alias("distinct pages"),
        F.array(_band(F.when(views > 1, F.col("sequence_seconds") / views), _SECONDS)).alias("seconds per page"),
        F.array_distinct(
            F.transform(
                F.filter(pages, lambda page: page.startswith("/")), lambda page: F.substring_index(page, "/", 2)
            )
        ).alias("section"),
        F.array_remove(F.array_distinct("step_categories"), "").alias("category"),
        F.array(F.lit("all")).alias("all"),
    )
    commonest = {name: _commonest(described, name) for name in ("section", "category")}
    pairs = list(combinations(commonest["category"][:_PAIRED], 2))

    def pair_words(number: int, one: str, other: str) -> Column:
        has_one, has_other = (F.array_contains("category", name) for name in (one, other))
        return (
            F.when(has_one & has_other, f"{number} both")
            .when(has_one, f"{number} first")
            .when(has_other, f"{number} second")
        )

    described = described.withColumns(
        {"pair": F.array(*(pair_words(number, *pair) for number, pair in enumerate(pairs))).cast("array<string>")}
        | {name: F.array_intersect(name, F.lit(names).cast("array<string>")) for name, names in commonest.items()}
    )
    rates = _rates(described)
    _, overall = rates["all"]["all"]

    def section(title: str, rows: dict[str, tuple[int, Estimate]], text: str = "") -> Section:
        if not rows:
            return Section(title, "The logs do not say.")
        return Section(
            title,
            text,
            TextTable(
                ("", "Sessions", "Buying"), [(name, f"{size:,}", f"{one:.1%}") for name, (size, one) in rows.items()]
            ),
            [
                charts.intervals(
                    title,
                    {name: one for name, (_, one) in rows.items()},
                    "Sessions that buy",
                    overall.value,
                    percent=True,
                )
            ],
        )

    def banded(name: str, edges: tuple[int, ...]) -> dict[str, tuple[int, Estimate]]:
        return {_band_name(edge, edges): rates[name][edge] for edge in sorted(rates.get(name, {}), key=int)}

    paired = {
        label: rates["pair"][f"{number} {key}"]
        for number, (one, other) in enumerate(pairs)
        for key, label in (
            ("first", f"{one[:22]}, not {other[:22]}"),
            ("second", f"{other[:22]}, not {one[:22]}"),
            ("both", f"{one[:22]} and {other[:22]}"),
        )
        if f"{number} {key}" in rates["pair"]
    }
    by_pages = banded("pages", _COUNTS)
    finding = f"{overall:.1%} of {rates['all']['all'][0]:,} sessions buy"
    if len(by_pages) > 1:
        (shortest, (_, low)), *_, (longest, (_, high)) = by_pages.items()
        finding += f": {low:.1%} where the page views number {shortest}, and {high:.1%} where they number {longest}"
    sections = [
        _sessions_per_person(sessions),
        section("By page views", by_pages),
        section("By distinct pages", banded("distinct pages", _COUNTS)),
        section(
            "By seconds per page", banded("seconds per page", _SECONDS), "Of sessions with more than one page view."
        ),
        *(
            section(
                f"By {name}",
                {value: rates[name][value] for value in names},
                f"A session counts for each {name} that it touched.",
            )
            for name, names in commonest.items()
        ),
        section("By pairs of categories, alone and together", paired),
        Section(
            "Method",
            f"Every labelled session, {cut}. Counts are of its latest steps, up to max_steps. The dotted line "
            "is the overall rate. Intervals are 95%, and resample people.",
        ),
    ]
    return Result(Page("Which sessions buy?", f"{finding}.", sections), {"purchase rate": overall})


def _commonest(described: DataFrame, name: str) -> list[str]:
    counted = described.select(F.explode(name).alias("value")).groupBy("value").count()
    return [row.value for row in counted.orderBy(F.desc("count"), "value").limit(_MOST_NAMES).collect()]


def _rates(described: DataFrame) -> dict[str, dict[str, tuple[int, Estimate]]]:
    """Return the number of sessions and their purchase rate, for each value in each list column."""
    counts = (
        described.unpivot(["person_id", "label"], tuple(described.columns[2:]), "by", "values")
        .select("by", "label", resampling_group().alias("group"), F.explode(F.array_compact("values")).alias("value"))
        .groupBy("by", "value", "group")
        .agg(F.count_if("label").alias("buying"), F.count("*").alias("sessions"))
        .toArrow()
        .to_pandas()
    )

    def of(part: pd.DataFrame) -> tuple[int, Estimate]:
        buying, total = (np.bincount(part["group"], part[name], GROUPS) for name in ("buying", "sessions"))
        # Resampling cannot move a count of none, so its bound is the rule of three.
        return int(total.sum()), rate(buying, total) if buying.any() else Estimate(0, 0, min(1, 3 / total.sum()))

    return {by: {value: of(part) for value, part in parts.groupby("value")} for by, parts in counts.groupby("by")}


def _sessions_per_person(sessions: DataFrame) -> Section:
    counted = (
        sessions.groupBy("person_id").count().groupBy(_band(F.col("count"), _COUNTS).alias("edge")).count().collect()
    )
    total = sum(row["count"] for row in counted)
    shares = {
        _band_name(row.edge, _COUNTS): row["count"] / total for row in sorted(counted, key=lambda row: int(row.edge))
    }
    return Section(
        "Sessions per person",
        f"{total:,} people, of whom {shares.get('1', 0):.0%} came once.",
        charts=[charts.bars("People by their number of sessions", shares, "Share of people", percent=True)],
    )
