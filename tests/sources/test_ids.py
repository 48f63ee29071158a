from hashlib import sha256

import pytest

from intentcast.config.conditions import IdTable
from intentcast.errors import UserError
from intentcast.sources.ids import read_ids


@pytest.fixture
def read(spark, tmp_path):
    def read(text, **columns):
        (tmp_path / "ids.csv").write_text(text)
        source = IdTable(path=str(tmp_path / "ids.csv"), **columns)
        return {tuple(row) for row in read_ids(spark, source, "segments.own.ids", lambda rows: rows).collect()}

    return read


def test_ids_are_spelt_as_the_warehouse_spells_them(read):
    found = read("User ID;Visitor ID\n'7;\n8.0;1.20\nAnn@example.com;\nguest;\n;user:9\n")

    assert found == {("7", None), ("8", "1.20"), (sha256(b"ann@example.com").hexdigest(), None), ("9", None)}


def test_a_list_may_lack_a_header_or_hold_nobody(read):
    assert read("17\n18\n", user=0) == {("17", None), ("18", None)}
    assert read("user_id\n") == set()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("customer,name\n7,Ann\n", r"(?s)no user id or visitor id.*customer, name.*\[segments.own.ids\]"),
        ("user_id\n7\n1.23E+11\n", "Line 3 of ids.csv .* a spreadsheet has rounded"),
        ("", "is empty"),
    ],
)
def test_a_list_that_would_silently_lose_people_is_refused(read, text, message):
    with pytest.raises(UserError, match=message):
        read(text)
