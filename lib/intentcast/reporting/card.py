"""One box of the morning report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date

from intentcast.reporting.charts import Chart


@dataclass(frozen=True)
class Card:
    """Its `lines` are paragraphs, of which empty ones are left out."""

    title: str
    lines: Sequence[str] = ()
    tone: str = ""
    """`good`, `quiet` or `bad`."""
    label: str = ""
    shares: Mapping[str, float] = field(default_factory=dict)
    chart: Chart | None = None


def in_words(day: date) -> str:
    """Return a day as the report writes it, such as "5 March"."""
    return f"{day.day} {day:%B}"
