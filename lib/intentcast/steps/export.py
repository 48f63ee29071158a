"""`export`: a night's segments as files for ad platforms and a CRM."""

from collections.abc import Sequence
from datetime import date

from intentcast.activation.exports import stage_exports
from intentcast.errors import listing
from intentcast.features.store import FeatureStore
from intentcast.results import ExportResult
from intentcast.run import Run
from intentcast.storage.permissions import EXPORTS


def export(run: Run, day: date | None = None, to: Sequence[str] = (), segments: Sequence[str] = ()) -> ExportResult:
    """Write the files of a published night, which is the latest by default."""
    day = run.published(day)
    with run.transaction() as transaction:
        sent = stage_exports(run, transaction, FeatureStore(run, transaction, day), day, to, segments)
    # A night that exports has warned of empty segments when it published them.
    if empty := {one.segment for one in sent if not (one.people or one.left_out)} & set(run.site.enabled_segments):
        run.warn(
            f"The files of {listing(sorted(empty))} are empty, since nobody was in these segments on {day}. "
            "Check their conditions under [segments] with `intentcast preview`."
        )
    return run.deliver(ExportResult(day, run.warehouse.root / EXPORTS / str(day), sent))
