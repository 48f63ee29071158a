import signal
from itertools import count

import pytest
from pyspark.sql import functions as F

from intentcast.errors import UserError
from intentcast.locations import as_path, files_below
from intentcast.storage import journal
from intentcast.storage.lease import read_holder
from intentcast.storage.tables import EVENTS, LOGINS, RUNS
from intentcast.storage.warehouse import Warehouse
from tests.rows import day, event, events
from tests.shop import changing, contents, read_table
from tests.storage.writers import as_delta, as_parquet, start_writer, write

DAYS = [day("03-01"), day("03-02")]


def write_with_spark(spark, transaction, visitor):
    rows = events(spark, [event(visitor, f"03-0{n} 10:0{m}") for n in (1, 2) for m in (1, 2)]).repartition(2)
    transaction.write(EVENTS, DAYS, rows)
    transaction.write(LOGINS, DAYS[:1], rows.where(F.col("day") == DAYS[0]))


def test_a_write_that_fails_changes_nothing(spark, tmp_path):
    def fail_after_a_good_table(transaction):
        write_with_spark(spark, transaction, "new")
        rows = events(spark, [event("new", "03-03 10:00")]).repartition(2)
        transaction.write(EVENTS, [day("03-03")], rows.withColumn("page", F.raise_error("disk full").cast("string")))

    with changing(tmp_path) as transaction:
        write_with_spark(spark, transaction, "old")
    with pytest.raises(Exception, match="disk full"), changing(tmp_path) as transaction:
        fail_after_a_good_table(transaction)

    assert as_delta(tmp_path) == [["old", "old"]] * 3
    assert [row["visitor_id"] for row in read_table(tmp_path, "events")] == ["old"] * 4
    assert not (tmp_path / "_staging").exists()
    assert not any(b"old" in content for content in contents(tmp_path / "events/_delta_log").values())


@pytest.mark.slow
def test_a_writer_killed_at_any_step_shows_no_mixed_day_and_the_next_one_finishes_or_discards_its_work(root):
    write(root, "0")
    before, outcomes = "0", []
    for nth in count(1):
        writer = start_writer(root, new := str(nth), "", nth)
        writer.join()
        assert all(found in ([before] * 2, [new] * 2) for found in as_delta(root))
        note, last_journal = as_path(root) / "note.txt", as_path(root) / read_holder(as_path(root))[1].journal
        was_committed = note.read_text() == new or (last_journal.exists() and "note.txt" in last_journal.read_text())

        with changing(root):
            pass
        after = note.read_text()
        assert after == (new if was_committed else before)
        assert as_delta(root) == as_parquet(root) == [[after] * 2] * 3
        assert not files_below(as_path(root) / "_staging")
        outcomes.append(after == new)
        before = after
        if writer.exitcode != -signal.SIGKILL:
            break

    # There is one moment of commit. The S3 server drops empty folders in its own time, so there its number varies.
    assert outcomes == sorted(outcomes) or root.startswith("s3://")
    assert (writer.exitcode, outcomes.count(False) > 2, outcomes.count(True) > 15) == (0, True, True)
    assert len(Warehouse(root).lookup(RUNS).query("state == 'killed'")) > 15


def test_a_dropped_day_leaves_neither_a_file_nor_a_folder(tmp_path):
    write(tmp_path, "ann")

    with changing(tmp_path) as transaction:
        transaction.drop(EVENTS, DAYS[:1])
        transaction.write_empty(EVENTS, DAYS[1:])

    assert sorted(path.name for path in (tmp_path / "events").iterdir()) == ["_delta_log", "day=2025-03-02"]
    assert (Warehouse(tmp_path).days(EVENTS), Warehouse(tmp_path).days_with_rows(EVENTS)) == (DAYS[1:], [])
    assert as_delta(tmp_path) == [[], [], ["ann", "ann"]]


def test_rows_of_another_day_or_type_are_refused(spark, tmp_path):
    rows = events(spark, [event("ann", "03-03 10:00")])

    with pytest.raises(ValueError, match="2025-03-03"), changing(tmp_path) as transaction:
        transaction.write(EVENTS, DAYS, rows)
    with pytest.raises(TypeError, match="visitor_id"), changing(tmp_path) as transaction:
        transaction.write(EVENTS, DAYS, rows.withColumn("visitor_id", F.lit(7)))


def test_a_folder_that_was_emptied_by_hand_can_be_removed(tmp_path):
    write(tmp_path, "ann")
    (tmp_path / "exports/2025-03-01/csv").mkdir(parents=True)

    with changing(tmp_path) as transaction:
        transaction.remove("exports/2025-03-01")
        transaction.remove("note.txt")

    assert not (tmp_path / "note.txt").exists()


def test_a_first_run_whose_commit_meets_a_full_disk_is_finished_by_the_next(tmp_path, monkeypatch):
    def full(*arguments):
        raise OSError("No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(journal, "commit", full)
        with pytest.raises(UserError, match="A disk is full"):
            write(tmp_path, "ann")
    with changing(tmp_path):
        pass

    assert as_delta(tmp_path) == [["ann", "ann"]] * 3
