"""`forget`: erases people from every table and export, and keeps their rows from being read in again."""

from collections.abc import Collection

from intentcast.activation.erasure import erase_from_files, uploaded_rows
from intentcast.derived import refresh_derived
from intentcast.errors import UserError
from intentcast.ingest.settings import check_settings
from intentcast.privacy.erasure import find_rows, stage_erasure
from intentcast.privacy.request import resolve_request
from intentcast.results import ForgetResult
from intentcast.run import Run
from intentcast.storage.tables import EXPORTED

MOST_IDS = 10_000


def forget(
    run: Run,
    users: Collection[str] = (),
    visitors: Collection[str] = (),
    emails: Collection[str] = (),
    dry_run: bool = False,
) -> ForgetResult:
    """Erase the people with these ids and addresses, on all their devices. With `dry_run`, only count their rows."""
    if not 0 < len(users) + len(visitors) + len(emails) <= MOST_IDS:
        raise UserError(f"Say whom to forget with --user, --visitor or --email, up to {MOST_IDS:,} at a time.")
    manifest = run.manifest()
    if not manifest.days:
        raise UserError(f"{run.warehouse.root} holds no logs.\nCheck -c, or start with `intentcast sessionize`.")
    check_settings(run.site, manifest)

    with run.stage("Looking for their rows"), run.transaction() as transaction:
        erasure = find_rows(run, transaction, resolve_request(run, users, visitors, emails))
        uploaded = uploaded_rows(run, erasure.person) if EXPORTED in erasure.rows else []
        if not dry_run:
            stage_erasure(run, transaction, erasure)
            refresh_derived(run, transaction, manifest)
            erase_from_files(run, transaction, erasure.rows.get(EXPORTED, {}), uploaded)

    if unknown := erasure.unknown_ids:
        run.warn(f"{unknown:,} of the ids are in no log. Check them, and whether each is a user's or a visitor's.")
    counts, person = {table.name: sum(days.values()) for table, days in erasure.rows.items()}, erasure.person
    return run.deliver(ForgetResult(counts, len(person.devices), len(person.shared), uploaded, dry_run))
