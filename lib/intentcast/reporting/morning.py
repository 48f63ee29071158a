"""The morning report: what a night found, in the words of someone who knows no statistics."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta

from intentcast.activation.destinations import DESTINATIONS
from intentcast.activation.files import ExportedFile
from intentcast.campaigns.entries import ALL_SEGMENTS, ALL_TARGETED
from intentcast.campaigns.lift import Lift, Verdict
from intentcast.config.segments import Segment
from intentcast.config.site import Site
from intentcast.ingest.feed_checks import Health
from intentcast.monitoring.findings import Findings, ranking_target
from intentcast.monitoring.night import Night, suppression_lists
from intentcast.reporting import charts
from intentcast.reporting.card import Card, in_words
from intentcast.reporting.charts import Chart
from intentcast.reporting.monitor_tables import extra, has_revenue, lacks_values, percent
from intentcast.reporting.morning_models import MODEL_OF, gains_card, health_card, skipped_card
from intentcast.reporting.page import TEMPLATES
from intentcast.run import feature_spec
from intentcast.schemas import Target
from intentcast.scoring.phrases import CONTEXT, NOT_KNOWN
from intentcast.segments.sizes import Size
from intentcast.segments.wording import described
from intentcast.storage.manifest import DayCounts

REPORTS = "reports"
CHARTED_NIGHTS = 28
# Each verdict's title and tone: first for a campaign, then for a suppression list.
_VERDICTS = {
    Verdict.RAISES: (("It works: more of them buy", "good"), ("More buy when left alone", "good")),
    Verdict.LOWERS: (("It backfires: fewer of them buy", "bad"), ("Leaving them alone loses buyers", "bad")),
    Verdict.NO_EFFECT: (("It makes little or no difference", "quiet"), ("Leaving them alone loses little", "good")),
    Verdict.TOO_EARLY: (("Too early to tell", "quiet"),) * 2,
}


@dataclass(frozen=True)
class Morning:
    """The data of one morning report. Its methods give the sections that morning.html renders."""

    site: Site
    day: date
    nights: Mapping[date, Night]
    findings: Mapping[str, Findings]
    feed: Mapping[date, DayCounts]
    purchases: int
    """That day's rows of the `purchases` table."""
    health: Health
    sent: Sequence[ExportedFile]
    warnings: Sequence[str]

    def html(self) -> str:
        return TEMPLATES.get_template("morning.html").render(report=self, percent=percent)

    @property
    def title(self) -> str:
        return f"Audiences for {self.day + timedelta(days=1):%A} {in_words(self.day + timedelta(days=1))}"

    @property
    def subtitle(self) -> str:
        others = "".join(f' For segments of "{name}", to buy means to reach that.' for name in self.site.outcomes)
        return f"From the site's logs up to the end of {in_words(self.day)} {self.day.year}.{others}"

    @property
    def sizes(self) -> dict[str, Size]:
        return self.nights[self.day].sizes

    def _of(self, outcome: str, title: str) -> str:
        return f"{title} ({outcome})" if self.site.outcomes else title

    def today(self) -> Iterator[Card]:
        """Yield any urgent warnings, and then one card of advice for each segment."""
        if self.health.stops:
            yield Card("Take care: yesterday's logs look incomplete", self.health.stops, "bad")
        for outcome, findings in self.findings.items():
            if due := [MODEL_OF[target] for target, model in findings.models.items() if model.alarms()]:
                lines = [f"Lists that go by {' or by '.join(due)} may be less sharp. The last section says why."]
                title = "Ask the data team to retrain the model" + "s" * (len(due) > 1)
                yield Card(self._of(outcome, title), lines, "bad")
        segments = self.site.enabled_segments
        for name in sorted(segments, key=lambda name: (segments[name].use != "target", segments[name].priority or 0)):
            segment, size = segments[name], self.sizes[name]
            targets = segment.use == "target"
            advice = segment.advice or ("target them" if targets else "leave them out of campaigns")
            tone = "good" if targets and size.people else "quiet"
            yield Card(
                _sentence(advice) if size.people > size.control else "There is nobody on this list",
                [self._headcount(size)],
                tone,
                name,
            )

    def _headcount(self, size: Size) -> str:
        if not size.people:
            return f"With {size.too_small:,} people it is too small to use." if size.too_small else "Nobody is in it."
        held = f", and {size.control:,} more held back for comparison" if size.control else ""
        text = f"{_people(size.people - size.control)}{held}."
        if not size.expected:
            return text
        odds = float(f"{size.scored / size.expected:.2g}")
        # Odds such as 1 in 1.3 would be rounded to a certainty.
        share = f"1 in {odds:,.0f} is" if odds >= 5 else f"{size.expected / size.scored:.0%} are"
        about = f"Of the {size.scored:,} who have a score, about" if size.unscored else "About"
        text += f" {about} {share} expected to buy within {size.horizon_days} days"
        if size.expected_revenue:
            together = "Counting those held back, they" if size.control else "They"
            text += f". {together} are expected to spend about {float(f'{size.expected_revenue:.2g}'):,.0f}"
        return f"{text}."

    def uploads(self) -> Iterator[Card]:
        """Yield one card for each destination that files were exported to."""

        def line(one: ExportedFile) -> str:
            listed = _people(one.people) + (f", of the {one.needed:,} needed, so no file" if one.needed else "")
            left = ", ".join(f"{count:,} {why}" for why, count in one.left_out.items())
            gone = f"; {one.removed:,} taken off it" if one.removed else ""
            return f"{one.segment}: {listed}{gone}." + (f" Left out: {left}." if left else "")

        for name in dict.fromkeys(one.destination for one in self.sent):
            own = [one for one in self.sent if one.destination == name]
            yield Card(_sentence(DESTINATIONS[name].title), [line(one) for one in own], label=str(own[0].path().parent))

    def size_rows(self) -> Iterator[list[str]]:
        """Yield each segment's name, size, change since the night before, and number of new members."""
        before = self.nights.get(self.day - timedelta(days=1), Night()).sizes
        for name, size in self.sizes.items():
            change = [f"{size.people - before[name].people:+,}", f"{size.new:,}"] if name in before else ["", "all"]
            yield [name, f"{size.people:,}", *change]

    def size_chart(self) -> Chart:
        """Return a chart of the target segments' sizes by night, or else a bar chart of this night's sizes."""
        recent = {day: night.sizes for day, night in self.nights.items() if (self.day - day).days < CHARTED_NIGHTS}
        # Suppression lists are several times larger, and would flatten the other lines.
        shown = [name for name, one in self.site.enabled_segments.items() if one.use == "target"]
        if len(recent) < 2 or not shown:
            return charts.bars("People in each segment", {name: size.people for name, size in self.sizes.items()}, "")
        lines = {name: {day: sizes[name].people for day, sizes in recent.items() if name in sizes} for name in shown}
        return charts.by_day("The segments to target, night by night", lines, "People")

    def who(self) -> Iterator[Card]:
        """Yield one card for each segment that describes its members."""
        for name, segment in self.site.enabled_segments.items():
            size = self.sizes[name]
            less = f" Left out: anyone in {' or '.join(segment.exclude)}." if segment.exclude else ""
            lines = [f"{_sentence(described(segment))}.{less}"]
            firsts: dict[str, str] = {}
            for trait, count in size.traits.items():
                label, _, value = trait.partition("=")
                # A customer who has only ever ordered has a user id too, which passes for a login.
                if value not in NOT_KNOWN and (label != "logged_in" or _is_of_visitors(segment)):
                    phrase = CONTEXT[label](value).replace("is ", "are ", 1).replace("has ", "have ", 1)
                    firsts.setdefault(label, f"{percent(count / size.people)} {phrase}")
            lines += [f"{', '.join(firsts.values())}."] * bool(firsts)
            yield Card(name, lines, shares={kind: n / size.people for kind, n in list(size.kinds.items())[:5]})

    def gains(self) -> Iterator[Card]:
        """Yield one card for each outcome on the share of buyers in the top tenth, measured or else forecast."""
        for outcome, findings in self.findings.items():
            if target := ranking_target(findings.models):
                card = gains_card(findings.models[target], feature_spec(self.site).horizon_of(target))
                yield replace(card, title=self._of(outcome, card.title))

    def lifts(self) -> Iterator[Card]:
        """Yield one card for each segment whose lift can be measured."""
        suppressed = suppression_lists(self.nights.values())
        for outcome, findings in self.findings.items():
            for name, lift in findings.lifts.items():
                verdict, is_suppressed = findings.verdict(lift), name in suppressed
                # Campaigns and suppression lists have opposite effects, so their pooled lift tells a marketer nothing.
                if name == ALL_SEGMENTS or verdict is Verdict.ONE_ARM:
                    continue
                title, tone = _VERDICTS[verdict][is_suppressed]
                lines = list(_lift_lines(lift, "those left alone" if is_suppressed else "those to target"))
                if verdict is Verdict.TOO_EARLY:
                    if lift.has_an_interval and not lift.difference.low < 0 < lift.difference.high:
                        title = "A difference, but not yet a sure one"
                    lines.append(_waiting(findings.wait(lift)))
                yield Card(title, lines, tone, self._of(outcome, name) if name == ALL_TARGETED else name)

    def why_no_lift(self) -> str:
        """Return the explanation to show when there are no lift cards."""
        findings = self.findings[self.site.outcome.name]
        if findings.lifts:
            return "No segment has both people to target and people held back, so there is nothing to compare yet."
        return findings.why_no_lift()

    def checks(self) -> Iterator[Card]:
        """Yield one card on the health of the logs, and one on each model."""
        counts, health = self.feed.get(self.day, DayCounts()), self.health
        usual = f", where {health.usual_events:,.0f} are usual" if health.usual_events else ""
        rejected = sum(counts.rejected.values())
        events = "" if self.site.logs.is_absent else f"{counts.events:,} events{usual}, and "
        lines = [
            f"Yesterday had {events}{_purchases(self.purchases)}.",
            f"{rejected:,} more rows were set aside as robots, repeats or faults." if rejected else "",
            *health.stops,
            *health.warnings,
        ]
        state = "look incomplete" if health.stops else "need a look" if health.warnings else "look normal"
        chart = (
            charts.by_day("Events each day", {"": {day: n.events for day, n in self.feed.items()}}, "")
            if self.feed and events
            else None
        )
        yield Card(
            f"The logs {state}", lines, "bad" if health.stops else "quiet" if health.warnings else "good", chart=chart
        )

        for outcome, findings in self.findings.items():
            for card in (*map(health_card, findings.models.values()), *map(skipped_card, findings.skipped)):
                yield replace(card, title=self._of(outcome, card.title))

    @property
    def notes(self) -> list[str]:
        """The run's warnings, without those that the feed check's card already shows."""
        return [text for text in self.warnings if text not in self.health.warnings]


def _is_of_visitors(segment: Segment) -> bool:
    return segment.among == "visitors" and segment.forecast is not Target.CUSTOMER


def _waiting(wait: str) -> str:
    return f"It will take {wait}." if wait.startswith(("about", "over")) else f"{_sentence(wait)}."


def _lift_lines(lift: Lift, who: str) -> Iterator[str]:
    target, control = lift.target, lift.control
    yield (
        f"{percent(target.rate().value)} of {who} bought ({target.buyers:,} of {target.people:,}), and "
        f"{percent(control.rate().value)} of those held back ({control.buyers:,} of {control.people:,})."
    )
    if lift.has_an_interval:
        relative = lift.relative()
        bounds = f"{relative.low:+.0%} and {relative.high:+.0%}"
        yield f"That is a lift of {relative.value:+.0%}. Allowing for luck, it is between {bounds}."
    if lift.has_an_interval and has_revenue(lift):
        money = extra(lift.revenue, lift)
        yield f"In net revenue it is {money.value:+,.0f}, between {money.low:+,.0f} and {money.high:+,.0f}."
    elif lacks_values(lift):
        yield "There is no revenue figure, since some of these purchases have no value."


def _people(count: int) -> str:
    return "1 person" if count == 1 else f"{count:,} people"


def _purchases(count: int) -> str:
    return "1 purchase" if count == 1 else f"{count:,} purchases"


def _sentence(text: str) -> str:
    return text[:1].upper() + text[1:]
