"""Decides from the manifest which files to read, and which earlier rows a delivery may replace.

docs/running.md states the rule. Where the rule depends on whether events are repeated, `repeats` compares the rows.
"""

import re
from collections.abc import Collection, Mapping
from datetime import date

from intentcast.schemas import UNDATED
from intentcast.sources.catalog import precedes_all
from intentcast.sources.files import LogFile
from intentcast.storage.manifest import FileEntry, Manifest, Part

# Matches events_20250301, year=2025/month=03/day=01, 01.03.2025 or 03-01, but not a month alone.
_NAMES_A_DAY = re.compile(r"(?<!\d)(?:(?:19|20)\d\d\D{0,7}[01]\d\D{0,5}[0-3]\d|[0-3]\d[-_.][0-3]\d(?!\d))")

Parts = set[tuple[str, date]]
"""Pairs of a file key and a day."""


def current_keys(manifest: Manifest) -> dict[str, str]:
    """Return the key of the latest entry for each file identity."""
    return {entry.identity: key for key, entry in manifest.files.items()}


def files_to_read(manifest: Manifest, present: Mapping[str, LogFile]) -> dict[str, LogFile]:
    """Return the files in `present` that are new, or whose size or modification time has changed."""
    known = {entry.identity: (entry.size, entry.modified) for entry in manifest.files.values()}
    return {identity: file for identity, file in present.items() if known.get(identity) != (file.size, file.modified)}


def parts_to_repeat(manifest: Manifest, identity: str, file: LogFile, parts: Mapping[date, Part]) -> Parts | None:
    """Return the stored parts whose first events a file must repeat to count as a correction of its last version.

    The set is empty if the file is a correction whatever its rows are. `None` means that it cannot be one.
    """
    if (key := current_keys(manifest).get(identity)) is None:
        return None
    before = {day: part for day, part in _dated(manifest.files[key].last_read).items() if not manifest.is_expired(day)}
    # A format that identifies its files by their first line has already compared them.
    is_same_file = file.delta is not None or file.table is not None or not identity.endswith(file.name)
    keeps_to_its_days = max(parts, default=UNDATED) <= max(before, default=UNDATED)
    if is_same_file or (_NAMES_A_DAY.search(file.name) and keeps_to_its_days):
        return set()
    changed = {day: part for day, part in before.items() if parts.get(day) != part}
    if any(day not in parts or parts[day].first > part.first for day, part in changed.items()):
        return None
    versions = {key: entry for key, entry in manifest.files.items() if entry.identity == identity}
    return {(key, day) for key, entry in versions.items() for day in changed if entry.holds.get(day) == changed[day]}


def note_version(manifest: Manifest, identity: str, file: LogFile, parts: dict[date, Part], corrects: bool) -> str:
    """Record a file's current contents in the manifest, and return the key of its rows.

    A version that `corrects` the last one reuses its key. Any other gets a new key, so the earlier rows are kept.
    """
    key = current_keys(manifest).get(identity)
    if key is None or not corrects:
        key = str(len(manifest.files))
        manifest.files[key] = FileEntry(identity=identity, name=file.name, size=0, modified="")
    entry = manifest.files[key]
    earlier = [other for other in manifest.files.values() if other.identity == identity and other is not entry]
    corrected = {day: part for day, part in entry.last_read.items() if parts.get(day) != part}
    for other in earlier:
        other.holds = {day: part for day, part in other.holds.items() if corrected.get(day) != part}

    entry.undated_share = _undated_share(entry, parts)
    entry.name, entry.size, entry.modified, entry.last_read = file.name, file.size, file.modified, parts
    entry.arrived = file.arrived
    entry.delta_table = [file.delta.table_id, file.delta.uri] if file.delta else []
    entry.is_slice = file.table is not None
    # A rolling export of the last 30 days repeats 29 of them unchanged, and those stay with the earlier version.
    entry.holds = {
        day: part for day, part in parts.items() if not any(other.holds.get(day) == part for other in earlier)
    }
    return key


def may_be_a_correction(before: Mapping[date, Part], now: Mapping[date, Part]) -> bool:
    """Return whether a new version keeps the old start or ends no later. A rolling export advances at both ends."""
    before, now = _dated(before), _dated(now)
    if not before.keys() & now.keys():
        return False
    starts_alike = before.keys() <= now.keys() and now[min(before)].first == before[min(before)].first
    return starts_alike or (max(now), now[max(now)].last) <= (max(before), before[max(before)].last)


def removed_files_covered(manifest: Manifest, present: Collection[str], read_keys: Collection[str]) -> Parts:
    """Return the parts of removed files whose time span is covered, on every day, by rows of the files just read."""
    spans: dict[date, tuple[int, int]] = {}
    for entry in (manifest.files[key] for key in read_keys):
        for day in entry.waiting() & entry.holds.keys():
            part = entry.holds[day]
            first, last = spans.get(day, (part.first, part.last))
            spans[day] = min(first, part.first), max(last, part.last)

    def is_covered(day: date, part: Part) -> bool:
        return day in spans and spans[day][0] <= part.first and part.last <= spans[day][1]

    removed = {key: _dated(entry.holds) for key, entry in manifest.files.items() if entry.identity not in present}
    return {(key, day) for key, held in removed.items() if all(map(is_covered, held, held.values())) for day in held}


def follow_snapshots(manifest: Manifest, present: Mapping[str, LogFile]) -> None:
    """Withdraw the files that have left their Delta table, after a delete, an update or a compaction.

    Likewise withdraw the slices that a catalog table no longer has. Days before its first are kept, as archived files
    are, since a table's own retention drops those.
    """
    sliced = tuple({identity.removesuffix(file.name) for identity, file in present.items() if file.table})
    slices = [file.name for file in present.values() if file.table]
    for entry in manifest.files.values():
        has_left = entry.is_slice and entry.identity.startswith(sliced) and entry.identity not in present
        if has_left and not precedes_all(entry.name, slices):
            withdraw(entry)

    tables = {
        (identity.removesuffix(file.name), file.delta.uri): file.delta
        for identity, file in present.items()
        if file.delta
    }
    for entry in manifest.files.values():
        for (kind, uri), table in tables.items():
            if entry.identity != kind + entry.name:
                continue
            live = present.get(entry.identity)
            if entry.name in table.replaced or (live and live.delta is table):
                entry.delta_table = [table.table_id, uri]
            if not live and {table.table_id, uri} & set(entry.delta_table):
                withdraw(entry)


def withdraw(entry: FileEntry) -> None:
    """Mark the file's rows for removal from the tables. If the file reappears, it is read again."""
    entry.holds, entry.undated_share, entry.last_read, entry.modified = {}, {}, {}, ""


def supersede_rows(entry: FileEntry, day: date, rows: int) -> None:
    """Record that a later version of the file has superseded this many of a day's rows."""
    part = entry.holds.pop(day)
    if day in entry.undated_share:
        entry.undated_share[day] *= 1 - rows / part.rows
    if rows < part.rows:
        entry.holds[day] = part.model_copy(update={"rows": part.rows - rows})


def _dated(parts: Mapping[date, Part]) -> dict[date, Part]:
    return {day: part for day, part in parts.items() if day != UNDATED}


def _undated_share(entry: FileEntry, holds: Mapping[date, Part]) -> dict[date, float]:
    """Apportion a file's rows without a time among its days. New ones are assigned to the days that grew."""
    had, has = (parts[UNDATED].rows if UNDATED in parts else 0 for parts in (entry.last_read, holds))
    old, new = ({day: part.rows for day, part in _dated(parts).items()} for parts in (entry.last_read, holds))
    grown = {day: count - old.get(day, 0) for day, count in new.items() if count > old.get(day, 0)} or new
    shares = {day: share * min(1, has / had) for day, share in entry.undated_share.items() if has}
    if has > had:
        for day, count in grown.items():
            shares[day] = shares.get(day, 0) + (has - had) * count / sum(grown.values())
    return shares
