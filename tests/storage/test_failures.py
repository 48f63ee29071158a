import shutil
from pathlib import Path

import pytest

from intentcast.cli import main
from intentcast.errors import UserError
from intentcast.storage.failures import failures_explained
from intentcast.storage.tables import EVENTS
from tests.shop import Shop

FULL = Path("/dev/full")
needs_a_full_device = pytest.mark.skipif(not FULL.exists(), reason="needs /dev/full")


@pytest.fixture(scope="module")
def built(spark, tmp_path_factory):
    shop = Shop(tmp_path_factory.mktemp("built"))
    shop.deliver("03-01", ann=["10:00", "10:05,purchase"])
    shop.deliver("03-02", bob=["10:00"])
    shop.sessionize()
    return shop


@pytest.fixture
def shop(shop, built):
    for name in ("logs", "warehouse"):
        shutil.copytree(built.folder / name, shop.folder / name, dirs_exist_ok=True)
    return shop


def first_file(shop, table):
    return next((shop.warehouse / table / "day=2025-03-01").glob("*.parquet"))


HARM = {
    "deleted": Path.unlink,
    "cut off": lambda path: path.write_bytes(path.read_bytes()[:100]),
    "copied": lambda path: shutil.copy(path, path.with_name("copy.parquet")),
    "day deleted": lambda path: shutil.rmtree(path.parent),
}


@pytest.mark.parametrize("harm", HARM)
@pytest.mark.parametrize(("table", "listed"), [("events", True), ("events", False), ("purchases", True)])
def test_a_night_stops_at_a_lost_or_damaged_file_and_names_the_repair(shop, table, listed, harm):
    path = first_file(shop, table)
    if not listed:
        shutil.rmtree(shop.warehouse / table / "_delta_log")
    HARM[harm](path)

    with pytest.raises(UserError, match=f"(?s){table}/day=2025-03-01.*backup.*sessionize --rebuild"):
        shop.night("03-02")


def test_a_file_overwritten_within_is_named_when_it_is_read_and_a_rebuild_repairs_it(shop, built):
    path = first_file(shop, "events")
    path.write_bytes(b"\0" * path.stat().st_size)
    first_file(shop, "purchases").unlink()

    with pytest.raises(UserError, match=f"(?s){path.name} is damaged.*--rebuild"), shop.run() as run:
        run.read(EVENTS).collect()

    shop.sessionize(rebuild=True)
    assert shop.built() == built.built()


@needs_a_full_device
def test_a_command_on_a_full_disk_gives_the_cause_and_exits_2(shop, capsys):
    (shop.warehouse / "._running.json.draft").symlink_to(FULL)

    with pytest.raises(SystemExit, match="2"):
        main(["sessionize", "-c", str(shop.config)])

    assert "A disk is full (No space left on device)" in capsys.readouterr().err


@needs_a_full_device
def test_a_full_disk_is_recognised_in_the_jvms_error_and_other_errors_pass(spark):
    with pytest.raises(UserError, match="A disk is full"), failures_explained():
        spark._jvm.java.io.FileOutputStream(str(FULL)).write(1)
    with pytest.raises(KeyError), failures_explained():
        raise KeyError("a fault")


def test_a_user_error_on_an_executor_keeps_its_message(spark):
    def fail(batches):
        raise UserError('"my_shop:add_features" failed.\nCorrect it.')

    with pytest.raises(UserError) as raised, failures_explained():
        spark.range(1).mapInArrow(fail, "id long").collect()

    assert str(raised.value) == '"my_shop:add_features" failed.\nCorrect it.'
