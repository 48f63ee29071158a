import pytest

from intentcast.errors import UserError
from intentcast.storage.manifest import MANIFEST, DayCounts, Manifest
from intentcast.storage.runs import RunRecord
from intentcast.storage.warehouse import Warehouse
from intentcast.storage.writing import writing
from tests.rows import day


def command(root):
    with writing(Warehouse(root), RunRecord()):
        pass


def test_a_lost_record_stops_every_command_until_the_user_says_that_they_deleted_it(tmp_path):
    record = tmp_path / "_forgotten.json"
    command(tmp_path)

    for _ in range(2):
        record.write_text("{}")
        command(tmp_path)
        record.unlink()
        with pytest.raises(UserError, match=r"(?s)_forgotten.json is missing.*backup.*_forgotten.deleted"):
            command(tmp_path)
        (tmp_path / "_forgotten.deleted").touch()
        command(tmp_path)


def test_rows_that_were_erased_show_that_there_was_a_record(tmp_path):
    command(tmp_path)
    (tmp_path / MANIFEST).write_text(
        Manifest(days={day("03-01"): DayCounts(rejected={"forgotten": 1})}).model_dump_json()
    )

    with pytest.raises(UserError, match="would come back"):
        command(tmp_path)
