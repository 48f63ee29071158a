"""Selects the days of the warehouse that can be used for training."""

from datetime import date, timedelta

from intentcast.errors import UserError, listing
from intentcast.ingest.feed_checks import check_day, covered_days, logged_days
from intentcast.ingest.file_stats import commonest_events
from intentcast.ingest.settings import check_settings
from intentcast.run import Run
from intentcast.storage.completeness import check_days_are_stored
from intentcast.storage.state import STATE, State, signatures, stale_days
from intentcast.storage.tables import DAY_COUNTS, EVENTS


def usable_days(run: Run, until: date | None = None) -> list[date]:
    """Return the complete days in the warehouse. Raise if there is nothing to learn from."""
    manifest, mapping = run.manifest().of(run.outcome), run.spec.mapping
    check_settings(run.site, manifest)
    check_days_are_stored(run.warehouse, manifest)
    # Today is not over, so who buys today is not yet known.
    last = min(until or date.max, run.today - timedelta(days=1))
    days = manifest.dated(last)
    if not any(counts.accepted if manifest.has_only_orders else counts.events for counts in days.values()):
        raise UserError(
            f"The warehouse has no events up to {until or 'yesterday'}.\n"
            "Run `intentcast sessionize`, and look in the `rejected` table if it accepts no rows."
        )
    if stale_days(DAY_COUNTS, run.site, run.warehouse.record(STATE, State), signatures(DAY_COUNTS, run.site, days)):
        raise UserError("The events or outcomes have changed since the logs were read.\nRun `intentcast sessionize`.")
    outcome = mapping.outcome_events + mapping.outcome_pages + mapping.outcome_categories
    needed = [("purchases", outcome, f"events or pages under [outcome{run.outcome and f's.{run.outcome}'}]")]
    if not manifest.has_only_orders:
        needed.append(("page_views", mapping.page_views, "page_view under [events]"))
    for kind, sought, fix in needed:
        if not any(
            getattr(counts, kind) or (kind == "purchases" and mapping.with_orders and counts.orders)
            for counts in days.values()
        ):
            seen = listing(commonest_events(run.read(EVENTS, days)))
            raise UserError(
                f"The logs hold no {kind.replace('_', ' ')} (looked for: {listing(sought)}). Their events "
                f"are: {seen}.\n"
                f"Set {fix}."
            )
    if not (logged := logged_days(manifest, run.site.nightly, last)):
        stops = check_day(manifest, covered_days(manifest, last)[-1], run.site.nightly, 1).stops
        raise UserError(
            f"No day passes the feed checks. On the last day: {' '.join(stops)}\n"
            "Look in the `rejected` table, or raise the limit under [nightly]."
        )
    # The earliest retained days have lost part of their look-back, so their features differ from those at scoring.
    whole_from = manifest.kept_from + timedelta(days=run.spec.lookback_days - 1)
    return [day for day in logged if day >= whole_from] or logged
