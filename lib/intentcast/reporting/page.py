"""A page as data, and its HTML. Every text is escaped, since names from the logs appear in it."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

from jinja2 import Environment, PackageLoader, StrictUndefined

from intentcast.reporting.charts import Chart

TEMPLATES = Environment(
    loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined, trim_blocks=True
)


@dataclass(frozen=True)
class TextTable:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


@dataclass(frozen=True)
class Section:
    title: str
    text: str = ""
    table: TextTable | None = None
    charts: Sequence[Chart] = ()


@dataclass(frozen=True)
class Page:
    """A report page. `finding` is its headline conclusion, and `alarm` marks that as bad news."""

    title: str
    finding: str
    sections: Sequence[Section]
    alarm: bool = False

    def html(self) -> str:
        return TEMPLATES.get_template("page.html").render(page=self)

    def _repr_html_(self) -> str:
        """Return the page for a notebook, in an iframe so that its CSS does not affect the notebook."""
        return f'<iframe sandbox srcdoc="{escape(self.html())}" style="width:100%;height:48rem;border:0"></iframe>'
