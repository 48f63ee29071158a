"""What training and the night both read from the warehouse, so that they compute the same features."""

from collections.abc import Collection, Iterable
from copy import copy
from datetime import date, timedelta

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from intentcast.config.recipe import Recipe
from intentcast.errors import UserError, listing
from intentcast.features.attributes import with_attributes
from intentcast.features.examples import build_examples
from intentcast.features.owners import purchases
from intentcast.features.session_cuts import whole_session_cuts
from intentcast.features.visitor_cuts import active_devices, visitor_cuts, with_labels
from intentcast.logs.census import commonest_events
from intentcast.logs.formats import meanings_of
from intentcast.logs.health import check_day, logged_days, real_days
from intentcast.logs.kinds import is_purchase
from intentcast.logs.pages import page_name
from intentcast.schemas import EVENTS, LOGINS, Target
from intentcast.sessions.people import people
from intentcast.sessions.sessionize import days_around, days_needed, number_sessions, sessions_of
from intentcast.steps.context import Run
from intentcast.steps.sessionize import check_settings
from intentcast.warehouse.change import Change


class History:
    """Reads the warehouse as it stood at the end of one day."""

    def __init__(self, run: Run, change: Change, until: date) -> None:
        self._run, self._change, self._until = run, change, until
        logins = run.warehouse.read(run.spark, LOGINS, (day for day in run.warehouse.days(LOGINS) if day <= until))
        self.people = change.spill(people(logins))

    def of(self, outcome: Run) -> "History":
        """The same, asked about another outcome."""
        other = copy(self)
        other._run = outcome
        return other

    def events(self, days: Iterable[date]) -> DataFrame:
        return self._run.warehouse.read(self._run.spark, EVENTS, (day for day in days if day <= self._until))

    def numbered(self, days: Collection[date]) -> DataFrame:
        question = self._run.question
        return number_sessions(self.events(days_needed(days)), question.gap, question.zone)

    def sessions(self, days: Collection[date]) -> DataFrame:
        question = self._run.question
        found = sessions_of(self.events(days_needed(days)), question.meaning, question.gap, question.zone)
        return found.where(F.col("day").isin(*days))

    def devices(self, days: Collection[date]) -> DataFrame:
        question = self._run.question
        return active_devices(
            self.events(days_around(days, question.lookback_days - 1, 0)), self.people, days, question
        )

    def purchases(self, days: Iterable[date]) -> DataFrame:
        return purchases(self.events(days), self.people, self._run.question.meaning)

    def labelled_visitors(self, days: Collection[date]) -> DataFrame:
        question = self._run.question
        ahead = self.purchases(days_around(days, -1, question.horizon_days))
        cuts = visitor_cuts(self.devices(days)).drop("seen_on", "listed_devices")
        return with_labels(cuts, ahead, question)

    def whole_sessions(self, days: Collection[date], recipe: Recipe) -> DataFrame:
        """Examples at the whole-session cut. They see no purchase at all, since their own may precede the cut."""
        question, in_funnel = self._run.question, None
        if recipe.funnel_pages or recipe.funnel_events:
            in_funnel = F.col("page").isin(*map(page_name, recipe.funnel_pages)) | F.col("event").isin(
                *recipe.funnel_events
            )
        cuts = whole_session_cuts(self.numbered(days), self.people, days, days, question, in_funnel)
        return self.examples(cuts, Target.SESSION, days, with_purchases=False)

    def examples(
        self, cuts: DataFrame, target: Target, days: Collection[date], with_purchases: bool = True
    ) -> DataFrame:
        run = self._run
        if run.question.attributes:
            cuts = with_attributes(cuts, run.customers, run.question.zone)
        needed = days_around(days, run.question.lookback_days - 1, 1 if target is Target.SESSION else 0)
        events = self.events(needed).where(F.lit(with_purchases) | ~is_purchase(run.question.meaning))
        return build_examples(self._change.spill(cuts), events, target, run.question)


def usable_days(run: Run, until: date | None = None) -> list[date]:
    """The days that are wholly in the warehouse. Raises where there is nothing to learn from."""
    manifest, meaning = run.manifest().of(run.outcome), run.question.meaning
    check_settings(run.site, manifest)
    # Today is not over, so who buys today is not yet known.
    last = min(until or date.max, run.today - timedelta(days=1))
    days = manifest.dated(last)
    if not any(counts.events for counts in days.values()):
        raise UserError(
            f"The warehouse has no events up to {until or 'yesterday'}.\n"
            "Run `intentcast sessionize`, and look in the `rejected` table if it accepts no rows."
        )
    if manifest.meaning != str(meanings_of(run.site)):
        raise UserError("The events or outcomes have changed since the logs were read.\nRun `intentcast sessionize`.")
    outcome = meaning.outcome_events + meaning.outcome_pages + meaning.outcome_categories
    for kind, sought, fix in (
        ("purchases", outcome, f"events or pages under [outcome{run.outcome and f's.{run.outcome}'}]"),
        ("page_views", meaning.page_views, "page_view under [events]"),
    ):
        if not any(
            getattr(counts, kind) or (kind == "purchases" and meaning.with_orders and counts.orders)
            for counts in days.values()
        ):
            seen = listing(commonest_events(run.warehouse.read(run.spark, EVENTS, days)))
            raise UserError(
                f"The logs hold no {kind.replace('_', ' ')} (looked for: {listing(sought)}). Their events "
                f"are: {seen}.\n"
                f"Set {fix}."
            )
    if not (logged := logged_days(manifest, run.site.nightly, last)):
        stops = check_day(manifest, max(real_days(days)), run.site.nightly, 1).stops
        raise UserError(
            f"No day's logs are sound. On the last: {' '.join(stops)}\n"
            "Look in the `rejected` table, or raise the limit under [nightly]."
        )
    # The first days that are kept have lost part of their look-back, and would teach a model what no night sees.
    whole_from = manifest.kept_from + timedelta(days=run.question.lookback_days - 1)
    return [day for day in logged if day >= whole_from] or logged
