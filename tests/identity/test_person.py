import pyarrow as pa

from intentcast.identity.person import Person
from intentcast.spark import union
from intentcast.storage.declaration import Table
from tests.rows import rows_of

# Whether a row is user 4711's, whose phone is their own and whose tablet is shared.
ROWS = {
    ("visitor_id", "person_id"): {
        ("phone", "phone"): True,
        ("tablet", "tablet"): True,
        (None, "user:4711"): True,
        (None, "user:4711.0"): True,
        (None, "user:47110"): False,
        ("4711", "4711"): False,
    },
    ("visitor_id", "user_id"): {
        ("tablet", None): True,
        ("tablet", "'4711"): True,
        ("tablet", "bob"): False,
        (None, "4711"): True,
        (None, "bob"): False,
    },
    ("user_id",): {("4711",): True, ("phone",): False},
}


def test_a_row_is_theirs_with_or_without_a_device_and_however_their_id_was_spelt(spark):
    person, frames = Person({"4711"}, {"phone"}, {"tablet"}), []
    for names, rows in ROWS.items():
        table = Table(name="some", columns=pa.schema(dict.fromkeys(names, pa.string())))
        records = [dict(zip(names, row, strict=True)) | {"case": str((names, row))} for row in rows]
        frame = spark.createDataFrame(
            pa.Table.from_pylist(records, table.columns.append(pa.field("case", pa.string())))
        )
        frames.append(frame.select("case", person.is_in(table).alias("theirs")))

    found = dict(rows_of(union(frames), "case", "theirs"))

    assert found == {str((names, row)): theirs for names, rows in ROWS.items() for row, theirs in rows.items()}
