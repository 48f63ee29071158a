"""Arrow parses most lines and the tolerant readers the rest, so the two must agree on every line."""

import json

from hypothesis import given
from hypothesis import strategies as st

from intentcast.sources.files import list_files
from intentcast.sources.reading import blocks, json_rows
from intentcast.sources.reading.blocks import Split
from intentcast.sources.reading.delimited import Layout
from intentcast.sources.reading.delimited_rows import DelimitedReader
from intentcast.sources.reading.json_rows import json_batches
from intentcast.sources.reading.json_table import json_record
from intentcast.sources.reading.lines import numbered_lines
from intentcast.sources.reading.quoting import row_at

FIELDS = [
    "a",
    " ü ",
    "",
    "\u00a0",
    '"q"',
    '"a,b"',
    '"x""y"',
    '12" s',
    '"open',
    'shut"',
    '"a\nb"',
    ' "s"',
    "\ufeffz",
    "WHO",
]
VALUES = [
    '" a "',
    "1234.50",
    "-0",
    "1e5",
    "true",
    "null",
    '"\\"who\\":5"',
    '{"k":1.0}',
    "[1]",
    '"\\udc00"',
    "NaN",
    "007",
]
NAMES = ["who", "page", "properties.$id", "properties"]

_members = st.tuples(st.sampled_from(["who", "Who", "p\\u0061ge", "$id", "properties.$id"]), st.sampled_from(VALUES))
_flat = st.lists(_members, max_size=3).map(lambda pairs: "{" + ",".join(f'"{k}" : {v}' for k, v in pairs) + "}")
_nested = st.tuples(_flat, _flat).map(lambda two: two[0].replace("{", f'{{"properties":{two[1]},', 1))


def with_objects_parsed(record):
    """An object's text may differ in its spaces, and in the quotes around whole numbers."""
    exact = json.JSONDecoder(parse_int=str, parse_constant=str)
    return [exact.decode(text) if str(text).startswith("{") else text for text in record]


def written(folder, lines):
    (folder / "a.txt").write_text("".join(f"{line}\n" for line in lines))
    return list_files(str(folder))[0]


def records_in(batches):
    return [tuple(row.values()) for batch in batches for row in batch.to_pylist()]


@given(st.lists(st.lists(st.sampled_from(FIELDS), min_size=1, max_size=3).map(",".join), max_size=30))
def test_a_csv_gives_the_records_that_the_tolerant_reader_gives(tmp_path, rows):
    file, reader = written(tmp_path, ["who,a", *rows]), DelimitedReader(Layout(",", 2, ("who", "a"), 1), [1, 0], [])
    lines, expected, at = dict(enumerate(numbered_lines(file.uri))), [], 0
    while at < len(lines):
        row, taken = row_at(lines.get, at, ",", 2)
        expected, at = [*expected, reader._record(row)], at + taken

    assert records_in(reader(Split(file))) == [record for record in expected if record]


@given(st.lists(st.one_of(_flat, _nested, _flat.map(lambda text: text * 2), _flat.map(lambda text: text[:-1]))))
def test_json_lines_give_the_records_that_the_tolerant_reader_gives(tmp_path, lines):
    file = written(tmp_path, lines)

    found, expected = records_in(json_batches(NAMES, Split(file))), numbered_lines(file.uri)

    assert [*map(with_objects_parsed, found)] == [with_objects_parsed(json_record(one, NAMES)) for one in expected]


def test_only_the_odd_lines_of_a_json_log_are_read_one_by_one(tmp_path, monkeypatch):
    usual = [
        '{"who":1.50,"properties":{"$id":"a","other":[{}],"price":1.50}}',
        '{"who":"b","page":true,"properties":null}',
    ]
    file, singly = written(tmp_path, [*usual * 500, '{"who":[1]}', '{"who":"cut']), []
    monkeypatch.setattr(
        json_rows, "json_record", lambda line, names: singly.append(line[0]) or json_record(line, names)
    )

    found = records_in(json_batches(NAMES, Split(file)))

    assert found[:2] == [
        (1, None, "1.50", None, "a", '{"$id":"a","other":[{}],"price":"1.50"}'),
        (2, None, "b", "true", None, None),
    ]
    assert sorted(singly) == [1001, 1002]


def test_a_quoted_line_break_may_lie_between_two_blocks(tmp_path):
    filler = ["x" * 1021 + ",y"] * (blocks.BLOCK_CHARACTERS // 1024 - 1)
    file = written(tmp_path, [*filler, "b," + '"' + "z" * 2000, 'and more"', "c,d"])

    found = records_in(DelimitedReader(Layout(",", 2), [0], [])(Split(file)))

    assert found[-2:] == [(len(filler) + 1, None, "b"), (len(filler) + 3, None, "c")]
