"""Works out from the manifest which files to read, and which earlier rows a delivery may replace.

docs/running.md states the rule. Where it asks whether events come again, `repeats` looks at the rows.
"""

import re
from collections.abc import Collection, Mapping
from datetime import date

from intentcast.schemas import UNDATED
from intentcast.sources.files import LogFile
from intentcast.storage.manifest import FileEntry, Manifest, Part

# As in events_20250301, year=2025/month=03/day=01, 01.03.2025 or 03-01. A month alone is no day.
_NAMES_A_DAY = re.compile(r"(?<!\d)(?:(?:19|20)\d\d\D{0,7}[01]\d\D{0,5}[0-3]\d|[0-3]\d[-_.][0-3]\d(?!\d))")

Parts = set[tuple[str, date]]
"""File keys and days."""


def current_keys(manifest: Manifest) -> dict[str, str]:
    """For each identity, the key of its latest generation."""
    return {entry.identity: key for key, entry in manifest.files.items()}


def files_to_read(manifest: Manifest, present: Mapping[str, LogFile]) -> dict[str, LogFile]:
    """New files and changed files."""
    known = {entry.identity: (entry.size, entry.modified) for entry in manifest.files.values()}
    return {identity: file for identity, file in present.items() if known.get(identity) != (file.size, file.modified)}


def parts_to_repeat(manifest: Manifest, identity: str, file: LogFile, parts: Mapping[date, Part]) -> Parts | None:
    """The stored parts whose first events a file must repeat, to be a correction of its last version.

    The set is empty if the file is a correction whatever its rows are. `None` means that it cannot be one.
    """
    if (key := current_keys(manifest).get(identity)) is None:
        return None
    before = {day: part for day, part in _dated(manifest.files[key].last_read).items() if not manifest.is_expired(day)}
    # A format that tells its files by their first line has compared them already.
    is_same_file = file.delta is not None or not identity.endswith(file.name)
    keeps_to_its_days = max(parts, default=UNDATED) <= max(before, default=UNDATED)
    if is_same_file or (_NAMES_A_DAY.search(file.name) and keeps_to_its_days):
        return set()
    changed = {day: part for day, part in before.items() if parts.get(day) != part}
    if any(day not in parts or parts[day].first > part.first for day, part in changed.items()):
        return None
    versions = {key: entry for key, entry in manifest.files.items() if entry.identity == identity}
    return {(key, day) for key, entry in versions.items() for day in changed if entry.holds.get(day) == changed[day]}


def note_version(manifest: Manifest, identity: str, file: LogFile, parts: dict[date, Part], corrects: bool) -> str:
    """Record what a file holds now, and return the key of its rows.

    A version that `corrects` the last takes over its key. Any other gets a key of its own, so the earlier rows stay.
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
    # A window of the last 30 days brings 29 of them again, unchanged.
    entry.holds = {
        day: part for day, part in parts.items() if not any(other.holds.get(day) == part for other in earlier)
    }
    return key


def may_be_a_correction(before: Mapping[date, Part], now: Mapping[date, Part]) -> bool:
    """Whether a version has not moved on at its end, or not at its start, which a moving export does at both."""
    before, now = _dated(before), _dated(now)
    if not before.keys() & now.keys():
        return False
    starts_alike = before.keys() <= now.keys() and now[min(before)].first == before[min(before)].first
    return starts_alike or (max(now), now[max(now)].last) <= (max(before), before[max(before)].last)


def removed_files_covered(manifest: Manifest, present: Collection[str], read_keys: Collection[str]) -> Parts:
    """All parts of the removed files whose hours are covered, on every day, by new rows of the files just read."""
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
    """Withdraw the files that have left their Delta table, after a delete, an update or a compaction."""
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
    """Have the file's rows taken out of the tables. If it comes back, it is read again."""
    entry.holds, entry.undated_share, entry.last_read, entry.modified = {}, {}, {}, ""


def give_up_rows(entry: FileEntry, day: date, rows: int) -> None:
    """Record that a later version of the file has taken over this many of a day's rows."""
    part = entry.holds.pop(day)
    if day in entry.undated_share:
        entry.undated_share[day] *= 1 - rows / part.rows
    if rows < part.rows:
        entry.holds[day] = part.model_copy(update={"rows": part.rows - rows})


def _dated(parts: Mapping[date, Part]) -> dict[date, Part]:
    return {day: part for day, part in parts.items() if day != UNDATED}


def _undated_share(entry: FileEntry, holds: Mapping[date, Part]) -> dict[date, float]:
    """In a file that grows, new rows without a time belong with the days that grew."""
    had, has = (parts[UNDATED].rows if UNDATED in parts else 0 for parts in (entry.last_read, holds))
    old, new = ({day: part.rows for day, part in _dated(parts).items()} for parts in (entry.last_read, holds))
    grown = {day: count - old.get(day, 0) for day, count in new.items() if count > old.get(day, 0)} or new
    shares = {day: share * min(1, has / had) for day, share in entry.undated_share.items() if has}
    if has > had:
        for day, count in grown.items():
            shares[day] = shares.get(day, 0) + (has - had) * count / sum(grown.values())
    return shares
