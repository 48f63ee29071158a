import re
import subprocess
import sys

import pytest
from typer.main import get_command

from intentcast.activation.destinations import DESTINATIONS
from intentcast.cli.commands import app
from intentcast.models.kinds import KINDS
from tests.shop import intentcast


def test_help_loads_neither_spark_nor_tensorflow_nor_mlflow():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "intentcast", "train", "--help"], capture_output=True, text=True
    )

    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0
    assert "typer" in loaded
    assert not loaded & {"pyspark", "tensorflow", "keras", "mlflow"}


def test_every_command_and_option_has_help():
    for command in get_command(app).commands.values():
        assert command.help
        assert all(parameter.help for parameter in command.params), command.name


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda shop: shop.config.unlink(), "intentcast init"),
        (lambda shop: shop.set(logs={"path": "absent"}), "No files at"),
        (lambda shop: shop.set(logs={"format": "ga5"}), "Choose from: ga4"),
        (lambda shop: shop.set(logs={"columns": {"visitor": "who", "time": "time"}}), 'No column "who"'),
        (lambda shop: shop.set(customers={"path": "absent.csv"}), "[customers]"),
        (lambda shop: shop.set(training={"model": "oracle"}), 'Unknown model "oracle"'),
    ],
    ids=["settings", "files", "format", "column", "customers", "model"],
)
def test_a_mistake_exits_2_with_its_fix_and_writes_nothing(shop, change, message):
    shop.deliver("03-01", ann=["10:00", "10:05,purchase"])
    change(shop)
    before = set(shop.folder.rglob("*"))

    done = intentcast("run", cwd=shop.folder)

    assert done.returncode == 2
    assert message in done.stderr
    assert len(done.stderr.splitlines()) <= 2
    assert set(shop.folder.rglob("*")) == before


def test_the_help_lists_every_model_and_destination():
    commands = get_command(app).commands

    def listed(command, option):
        return set(re.findall(r"\w+", next(one.help for one in commands[command].params if one.name == option)))

    assert listed("train", "model") >= set(KINDS)
    assert listed("export", "to") >= set(DESTINATIONS)


def test_a_date_in_another_spelling_exits_2():
    done = intentcast("nightly", "--day", "03/04/2025")

    assert done.returncode == 2
    assert "YYYY-MM-DD" in done.stderr


def test_mlflows_telemetry_is_off_from_the_first_import():
    code = "import os, intentcast.registry.registry; print(os.environ['MLFLOW_DISABLE_TELEMETRY'])"

    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, env={}).stdout == "true\n"
