import pytest

from intentcast.ingest.deliveries import may_be_a_correction, note_version, parts_to_repeat, removed_files_covered
from intentcast.sources.files import LogFile
from intentcast.storage.manifest import Manifest, Part
from tests.rows import day


def parts(*days, hours=(0, 23)):
    return {day(f"03-{n:02}"): Part(rows=100, checksum=n + hours[0], first=hours[0], last=hours[1]) for n in days}


@pytest.mark.parametrize(
    ("name", "before", "after", "held"),
    [
        ("all.csv", parts(1, 2), parts(1, 2, 3), [[1, 2, 3]]),
        ("03-01.csv", parts(1), parts(), [[]]),
        ("03-02.csv", parts(2), parts(1), [[1]]),
        ("2025-03.csv", parts(1), parts(2), [[1], [2]]),
        ("web01/events.csv", parts(5), parts(), [[5], []]),
        ("latest.csv", parts(5), parts(2), [[5], [2]]),
        ("latest.csv", parts(5), parts(), [[5], []]),
        ("latest.csv", parts(5, hours=(0, 1)), parts(5, hours=(2, 3)), [[5], [5]]),
        ("last days.csv", parts(1, 2, 3), parts(2, 3), [[1, 2, 3], []]),
        ("last days.csv", parts(1, 2, 3), parts(2, 3, 4), [[1, 2, 3], [4]]),
        ("last hours.csv", parts(1, 2), parts(1, hours=(8, 23)) | parts(2, 3), [[1, 2], [1, 3]]),
        ("2025-03.csv", parts(1), parts(1, hours=(8, 23)), [[1], [1]]),
        ("events_20250301.csv", parts(1), parts(1, hours=(8, 23)), [[1]]),
        ("year=2025/month=03/day=01/0.csv", parts(1), parts(1, hours=(8, 23)), [[1]]),
        ("since 2025-03-01.csv", parts(1, 2), parts(2, 3), [[1, 2], [3]]),
    ],
    ids=[
        "grown",
        "emptied",
        "redated",
        "next day",
        "numbered server",
        "backfill",
        "failed export",
        "next hour",
        "quiet day",
        "window",
        "window of hours",
        "a month is no day",
        "named for its day",
        "folder of its day",
        "dated window",
    ],
)
def test_a_new_version_corrects_the_last_unless_it_is_of_another_period(name, before, after, held):
    manifest = Manifest()

    for version in (before, after):
        file = LogFile(name, name, 1, "")
        note_version(manifest, name, file, version, parts_to_repeat(manifest, name, file, version) == set())

    assert [[one.day for one in entry.holds] for entry in manifest.files.values()] == held


def test_a_moving_export_is_not_suspected_of_being_a_correction():
    assert may_be_a_correction(parts(1, 2), parts(1, 2, 3))
    assert may_be_a_correction(parts(1, 2), parts(2))
    assert not may_be_a_correction(parts(1, 2), parts(1, hours=(8, 23)) | parts(2, 3))
    assert not may_be_a_correction(parts(1), parts(2))


def having_read(name, version):
    manifest = Manifest()
    note_version(manifest, name, LogFile(name, name, 1, ""), version, corrects=False)
    return manifest


def test_only_the_rows_of_days_that_changed_are_compared_and_a_checksum_alone_decides_nothing():
    manifest, file = having_read("all.csv", parts(1, 2)), LogFile("all.csv", "all.csv", 2, "")
    summed_anew = {on: part.model_copy(update={"checksum": 99}) for on, part in parts(2).items()}

    assert parts_to_repeat(manifest, "all.csv", file, parts(1, 3) | summed_anew) == {("0", day("03-02"))}


def test_a_correction_also_replaces_the_days_that_its_last_version_shared_with_an_earlier_one():
    manifest, file = having_read("last days.csv", parts(1, 2)), LogFile("", "last days.csv", 2, "")
    note_version(manifest, file.name, file, parts(2, 3), corrects=False)

    note_version(manifest, file.name, file, parts(2, hours=(-1, 23)) | parts(3), corrects=True)

    assert [[one.day for one in entry.holds] for entry in manifest.files.values()] == [[1], [2, 3]]


@pytest.mark.parametrize(
    ("new", "covered"), [(parts(1, 2, 3), 2), (parts(1), 0), (parts(1) | parts(2, hours=(0, 14)), 0)]
)
def test_a_removed_file_can_be_replaced_only_by_rows_of_all_its_hours(new, covered):
    manifest = having_read("old.csv", parts(1, 2))
    key = note_version(manifest, "new.csv", LogFile("", "new.csv", 1, ""), new, corrects=False)

    assert len(removed_files_covered(manifest, ["new.csv"], [key])) == covered
    assert removed_files_covered(manifest, ["old.csv", "new.csv"], [key]) == set()
