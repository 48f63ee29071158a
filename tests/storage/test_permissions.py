import stat

from intentcast.storage.runs import RunRecord
from intentcast.storage.warehouse import Warehouse
from intentcast.storage.writing import writing


def test_a_warehouse_that_was_open_is_closed_to_others_and_its_group_keeps_its_rights(tmp_path):
    root = tmp_path / "warehouse"
    secret, export = root / "_warehouse.json", root / "exports/2025-03-01/csv/all.csv"
    with writing(Warehouse(root), RunRecord()):
        assert [path.stat().st_mode & stat.S_IRWXO for path in (root, secret)] == [0, 0]
    export.parent.mkdir(parents=True)
    export.touch()
    for path in (root, *root.rglob("*")):
        path.chmod(0o775 if path.is_dir() else 0o664)

    with writing(Warehouse(root), RunRecord()):
        modes = [stat.S_IMODE(path.stat().st_mode) for path in (root, secret, export.parent, export)]

    assert modes == [0o770, 0o660, 0o770, 0o660]
