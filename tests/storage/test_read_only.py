import pytest

from intentcast.errors import UserError
from intentcast.storage import read_only
from intentcast.storage.read_only import changes_explained, discarded_transaction
from intentcast.storage.tables import LOGINS
from intentcast.storage.warehouse import Warehouse
from tests.rows import day
from tests.shop import changing, contents


def write(folder):
    with changing(folder) as transaction:
        transaction.write_empty(LOGINS, [day("03-01")])


def test_a_reader_whose_files_a_writer_replaced_is_told_so_and_not_of_damage(tmp_path):
    write(tmp_path)
    warehouse = Warehouse(tmp_path)

    def read_after(action):
        with changes_explained(warehouse):
            action()
            warehouse.check(LOGINS)

    with pytest.raises(UserError, match="Another command changed the warehouse"):
        read_after(lambda: write(tmp_path))
    with pytest.raises(UserError, match="is missing"):
        read_after(next(tmp_path.glob("logins/day=*/*.parquet")).unlink)


@pytest.mark.parametrize("is_local", [True, False])
def test_a_discarded_transaction_leaves_nothing_behind(spark, tmp_path, monkeypatch, is_local):
    monkeypatch.setattr(read_only, "runs_in_this_process", lambda _: is_local)
    write(tmp_path)
    before = contents(tmp_path), set(tmp_path.iterdir())

    with discarded_transaction(Warehouse(tmp_path), spark) as transaction:
        transaction.write_empty(LOGINS, [day("03-02")])
        assert transaction.checkpoint(spark.range(3)).count() == 3
        scratch = transaction.scratch().parent

    assert scratch.is_relative_to(tmp_path) is not is_local
    assert not scratch.exists()
    assert (contents(tmp_path), set(tmp_path.iterdir())) == before
