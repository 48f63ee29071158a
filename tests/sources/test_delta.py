import json
import struct
from datetime import UTC, date, datetime

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

from intentcast.config.load import load_site
from intentcast.errors import UserError
from intentcast.sources.customers import read_contacts
from intentcast.sources.files import list_files
from intentcast.sources.reading.parquet import read_parquet
from intentcast.sources.reading.tables import first_records
from tests.rows import rows_of

NOON = datetime(2025, 3, 1, 12, tzinfo=UTC)


def visits(*rows, **more):
    who, event = zip(*rows, strict=True)
    return pa.table({"who": who, "event": event, "on": [date(2025, 3, 1)] * len(rows), "at": [NOON] * len(rows)} | more)


@pytest.fixture
def table(tmp_path):
    """Bob was deleted, Ann renamed, and Dan came with a new column."""
    rows = visits(("ann", "add to/cart"), ("bob", "add to/cart"), ("cat", None))
    write_deltalake(tmp_path / "t", rows, partition_by=["event", "on", "at"])
    DeltaTable(tmp_path / "t").delete("who = 'bob'")
    DeltaTable(tmp_path / "t").update({"who": "'anne'"}, predicate="who = 'ann'")
    write_deltalake(tmp_path / "t", visits(("dan", "view"), page=["/a"]), mode="append", schema_mode="merge")
    return (tmp_path / "t").rename(tmp_path / "a table")


def records(location, *columns):
    found = (first_records(file, columns) for file in list_files(str(location)))
    return sorted(row for one in found for row in zip(*one.values(), strict=True))


def test_a_table_gives_its_latest_rows_with_their_partition_columns_and_those_added_since(spark, table):
    noon = "2025-03-01 12:00:00.000000Z"
    assert records(table, "who", "event", "on", "at", "page") == [
        ("anne", "add to/cart", "2025-03-01", noon, None),
        ("cat", None, "2025-03-01", noon, None),
        ("dan", "view", "2025-03-01", noon, "/a"),
    ]
    frames = [frame for _, frame in read_parquet(spark, list_files(str(table)))]
    assert sorted(row for frame in frames for row in rows_of(frame, "record.who", "record.event", "record.at")) == [
        ("anne", "add to/cart", NOON),
        ("cat", None, NOON),
        ("dan", "view", NOON),
    ]


def test_a_folder_above_a_table_and_a_glob_into_it_give_only_live_files(table):
    assert records(table.parent, "who") == [("anne",), ("cat",), ("dan",)]
    assert records(table / "event=add*", "who") == [("anne",)]


def test_a_live_file_that_is_absent_is_named(table):
    [file] = table.glob("event=view/*/*/*.parquet")
    file.unlink()

    with pytest.raises(UserError, match=file.name):
        list_files(str(table))


def test_a_damaged_log_is_refused(tmp_path):
    write_deltalake(tmp_path, visits(("ann", "view")))
    next(tmp_path.glob("_delta_log/*.json")).write_text("{")

    with pytest.raises(UserError, match="cannot be read"):
        list_files(str(tmp_path))


def actions_of(folder, version=0):
    return [json.loads(line) for line in (folder / f"_delta_log/{version:020}.json").read_text().splitlines()]


def commit(folder, *actions):
    version = DeltaTable(folder).version() + 1
    (folder / f"_delta_log/{version:020}.json").write_text("\n".join(map(json.dumps, actions)))


def delete_by_vector(folder, *positions):
    """Delete rows of the table's first file as Databricks does: by a Roaring bitmap, here inline in the log."""
    bitmap = struct.pack(
        f"<IQIIIHHI{len(positions)}H", 1681511377, 1, 0, 12346, 1, 0, len(positions) - 1, 16, *positions
    )
    digits = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"
    words = struct.iter_unpack(">I", bitmap + bytes(-len(bitmap) % 4))
    z85 = "".join(digits[word // 85**place % 85] for (word,) in words for place in range(4, -1, -1))
    vector = {"storageType": "i", "pathOrInlineDv": z85, "sizeInBytes": len(bitmap), "cardinality": len(positions)}
    added = next(action["add"] for action in actions_of(folder) if "add" in action)
    commit(folder, {"remove": {"path": added["path"], "dataChange": True}}, {"add": added | {"deletionVector": vector}})


def test_a_renamed_column_is_read_by_its_new_name_at_any_depth(spark, tmp_path):
    rows = visits(("ann", "view"), user=[{"id": "u1", "carts": [{"sku": "h1"}]}])
    write_deltalake(tmp_path, rows, partition_by=["event"], configuration={"delta.columnMapping.mode": "name"})
    metadata = next(action["metaData"] for action in actions_of(tmp_path) if "metaData" in action)
    renamed = metadata["schemaString"].replace('"who"', '"visitor"').replace('"id"', '"login"')
    commit(tmp_path, {"metaData": metadata | {"schemaString": renamed}})

    assert records(tmp_path, "visitor", "event", "user.login", "user.carts") == [
        ("ann", "view", "u1", '[{"sku": "h1"}]')
    ]
    [(_, frame)] = read_parquet(spark, list_files(str(tmp_path)))
    assert rows_of(frame, "record.visitor", "record.event", "record.at", "record.user.carts.sku") == [
        ("ann", "view", NOON, ["h1"])
    ]


def test_rows_in_a_deletion_vector_are_left_out_and_the_others_keep_their_line(spark, tmp_path):
    folder = tmp_path / "a table"
    rows = visits(*[(who, "add to/cart") for who in ("ann", "bob", "cat", "dan")])
    write_deltalake(folder, rows, partition_by=["event"], configuration={"delta.enableDeletionVectors": "true"})
    before = list_files(str(folder))

    delete_by_vector(folder, 0, 2)

    assert list_files(str(folder)) != before
    assert records(folder, "who") == [("bob",), ("dan",)]
    [(_, frame)] = read_parquet(spark, list_files(str(folder)))
    assert rows_of(frame, "record.who", "line") == [("bob", 2), ("dan", 4)]


def test_a_customer_who_was_deleted_from_a_table_has_no_contact_details(shop, spark):
    folder = shop.folder.parent / "customers"
    write_deltalake(folder, pa.table({"user_id": ["ann", "bob"], "email": ["ann@example.com", "bob@example.com"]}))
    DeltaTable(folder).delete("user_id = 'bob'")
    shop.set(customers={"path": str(folder)})

    assert rows_of(read_contacts(spark, load_site(shop.config)), "user_id", "email") == [("ann", "ann@example.com")]
