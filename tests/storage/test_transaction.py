import shutil
import signal
import subprocess
import sys
from itertools import count

import pytest
from pyspark.sql import functions as F

from intentcast.storage.tables import EVENTS, LOGINS
from intentcast.storage.transaction import begin_transaction, recover
from intentcast.storage.warehouse import Warehouse
from tests.rows import day, event, events
from tests.shop import read_table
from tests.storage.killing import dying_at_rename

DAYS = [day("03-01"), day("03-02")]


def write(spark, transaction, visitor):
    rows = events(spark, [event(visitor, f"03-0{n} 10:0{m}") for n in (1, 2) for m in (1, 2)]).repartition(2)
    transaction.write(EVENTS, DAYS, rows)
    transaction.write(LOGINS, DAYS[:1], rows.where(F.col("day") == DAYS[0]))


def visitors(root):
    return [
        [row["visitor_id"] for row in read_table(root, name, on)]
        for name, on in (("events", DAYS[0]), ("events", DAYS[1]), ("logins", DAYS[0]))
    ]


@pytest.fixture
def warehouse(spark, tmp_path):
    warehouse = Warehouse(tmp_path / "warehouse")
    with begin_transaction(warehouse) as transaction:
        write(spark, transaction, "old")
    return warehouse


def test_a_write_that_fails_changes_nothing(spark, warehouse):
    def fail_after_a_good_table(transaction):
        write(spark, transaction, "new")
        rows = events(spark, [event("new", "03-03 10:00")]).repartition(2)
        transaction.write(EVENTS, [day("03-03")], rows.withColumn("page", F.raise_error("disk full").cast("string")))

    with pytest.raises(Exception, match="disk full"), begin_transaction(warehouse) as transaction:
        fail_after_a_good_table(transaction)

    assert visitors(warehouse.root) == [["old", "old"]] * 3
    assert sorted(path.name for path in warehouse.root.iterdir()) == ["_state.json", "events", "logins"]


def test_a_swap_that_fails_or_is_killed_at_any_rename_is_finished_by_the_next_run(spark, warehouse, tmp_path):
    # A file in the place of the first table makes the commit fail just after its journal is written.
    (warehouse.root / "events").rename(tmp_path / "aside")
    (warehouse.root / "events").touch()
    with pytest.raises(FileExistsError), begin_transaction(warehouse) as transaction:
        write(spark, transaction, "new")
    (warehouse.root / "events").unlink()
    (tmp_path / "aside").rename(warehouse.root / "events")

    for nth in count(1):
        root = shutil.copytree(warehouse.root, tmp_path / str(nth))
        code = f"from intentcast.storage.transaction import *; recover(Warehouse({str(root)!r}))"
        done = subprocess.run([sys.executable, "-c", dying_at_rename("", nth) + code])
        assert all(found in ([], ["old", "old"], ["new", "new"]) for found in visitors(root))

        recover(Warehouse(root))
        assert visitors(root) == [["new", "new"]] * 3
        if done.returncode != -signal.SIGKILL:
            break
    assert (nth, done.returncode) == (8, 0)


def test_rows_of_another_day_or_type_are_refused(spark, warehouse):
    rows = events(spark, [event("ann", "03-03 10:00")])

    with pytest.raises(ValueError, match="2025-03-03"), begin_transaction(warehouse) as transaction:
        transaction.write(EVENTS, DAYS, rows)
    with pytest.raises(TypeError, match="visitor_id"), begin_transaction(warehouse) as transaction:
        transaction.write(EVENTS, DAYS, rows.withColumn("visitor_id", F.lit(7)))
