import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from intentcast.errors import UserError
from intentcast.locations import as_path, files_below
from intentcast.storage import lease
from intentcast.storage.lease import Lease, LeaseLost, read_holder
from tests.storage.writers import as_delta, as_parquet, start_writer, write


@pytest.fixture
def short_expiry(monkeypatch):
    monkeypatch.setattr(lease, "EXPIRY_SECONDS", 1)


def held_elsewhere(root):
    """A lease whose holder leaves no sign on this machine."""
    held = Lease(as_path(root), "`train` on another machine")
    held.acquire()
    read_holder(as_path(root))[1].sign_of_life.unlink()
    return held


def test_of_several_that_start_at_once_exactly_one_gets_the_lease(root):
    def take(number):
        try:
            (one := Lease(as_path(root), str(number))).acquire()
        except UserError:
            return None
        return one

    for _ in ("a new warehouse", "one that was released"):
        with ThreadPoolExecutor(4) as pool:
            (winner,) = filter(None, list(pool.map(take, range(4))))
        winner.release()


def test_a_holder_on_another_machine_is_respected_while_it_renews(root):
    held = held_elsewhere(root)

    with ThreadPoolExecutor(1) as pool:
        second = pool.submit(write, root, "ann")
        while not second.done():
            time.sleep(0.2)
            held.renew()

    with pytest.raises(UserError, match="in use by `train` on another machine"):
        second.result()


def test_a_holder_on_another_machine_that_stops_renewing_is_replaced_and_can_commit_no_more(root, short_expiry):
    held = held_elsewhere(root)

    write(root, "ann")

    assert as_delta(root) == [["ann", "ann"]] * 3
    with pytest.raises(LeaseLost):
        held.renew(journal="_staging/late/journal.json")


@pytest.mark.parametrize(
    ("moment", "nth"),
    [("write_file journal.json", 1), ("move_file events", 2), ("commit logins", 1), ("move_file note.txt", 1)],
)
def test_a_writer_that_wakes_after_losing_its_lease_changes_nothing(root, short_expiry, moment, nth):
    write(root, "first")
    stalled = start_writer(root, "stalled", moment, nth, signal.SIGSTOP)
    try:
        while psutil.Process(stalled.pid).status() != psutil.STATUS_STOPPED:
            time.sleep(0.05)
        time.sleep(1)
        write(root, "successor")
    finally:
        os.kill(stalled.pid, signal.SIGCONT)
        stalled.join()

    assert stalled.exitcode == 2
    assert as_delta(root) == as_parquet(root) == [["successor"] * 2] * 3
    assert (as_path(root) / "note.txt").read_text() == "successor"
    assert not files_below(as_path(root) / "_staging")


def test_the_log_of_the_lease_keeps_only_recent_entries_and_those_since_the_checkpoint_before_them(tmp_path):
    entries = tmp_path / "_lease/_delta_log"
    for _ in range(5):
        write(tmp_path, "ann")
    for path in entries.iterdir():
        os.utime(path, (time.time() - 86_400,) * 2)
    last_old = read_holder(tmp_path)[0].version()

    write(tmp_path, "ann")

    assert min(int(path.stem) for path in entries.glob("*.json")) > last_old - 10 > 10


def test_an_entry_that_a_power_cut_left_empty_blocks_nothing(tmp_path):
    write(tmp_path, "ann")
    (tmp_path / f"_lease/_delta_log/{read_holder(tmp_path)[0].version() + 1:020}.json").touch()

    write(tmp_path, "bob")

    assert as_delta(tmp_path) == [["bob", "bob"]] * 3
