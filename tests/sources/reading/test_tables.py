import gzip
import io
import json
import tracemalloc
import zipfile
from collections import defaultdict
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from intentcast.config.sources import Source
from intentcast.errors import UserError
from intentcast.sources.files import list_files, source_files
from intentcast.sources.reading.columns import set_under
from intentcast.sources.reading.limits import LONGEST_LINE
from intentcast.sources.reading.lines import numbered_lines
from intentcast.sources.reading.tables import columns_of, first_records, read_table
from intentcast.sources.reading.times import with_time
from intentcast.sources.reading.typed import without_typed

COLUMNS = {"who": "user_id", "at": "time", "page": "page"}
HEADER = "user_id,time,page\n"
CLEAN = HEADER + "007,10:00,/a\n7,10:01,/b\n"
ROWS = [("007", "10:00", "/a"), ("7", "10:01", "/b")]


def zipped(members):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return stream.getvalue()


def as_parquet(rows):
    pq.write_table(pa.table([*zip(*rows, strict=True)], names=[*COLUMNS.values()]), stream := io.BytesIO())
    return stream.getvalue()


SAVED = {
    "clean.csv": CLEAN,
    "gzipped.csv.gz": gzip.compress(CLEAN.encode()),
    "gzipped without a suffix": gzip.compress(CLEAN.encode()),
    "no suffix": CLEAN,
    "parquet without a suffix": as_parquet(ROWS),
    "zstandard.csv.zst": b"".join(pa.compress(line.encode(), "zstd", asbytes=True) for line in CLEAN.splitlines(True)),
    "folder.zip": zipped({"export/": "", "export/a.csv": CLEAN, "__MACOSX/export/._a.csv": "\0\5"}),
    "excel's unicode text.txt": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "old mac.csv": CLEAN.replace("\n", "\r"),
    "semicolons.csv": CLEAN.replace(",", ";"),
    "tabs.txt": CLEAN.replace(",", "\t"),
    "bars.dat": CLEAN.replace(",", "|"),
    "sep line.csv": "sep=~\n" + CLEAN.replace(",", "~"),
    "byte-order mark [1].csv": "\ufeff" + CLEAN,
    "windows.csv": CLEAN.replace("\n", "\r\n"),
    "no last line end.csv": CLEAN.rstrip(),
    "header spelling.csv": CLEAN.replace(HEADER, " User ID ,TIME,Page\n"),
    "empty rows.csv": "\n" + CLEAN.replace("/a\n", "/a\n\n,,\n  \n") + ",,,,\n",
    "title.csv": 'Clicks; March\nExported,2025-03-01,\n"A 12" screen\n\n' + CLEAN,
    "joined.csv": CLEAN.replace("/a\n", '/a\n\ufeff"user_id","time","page"\n'),
    "sorted.csv": "007,10:00,/a\n7,10:01,/b\n" + HEADER,
    "quoted.csv": '"user_id", "time", "page"\n"007", "10:00", "/a"\n"7", "10:01", "/b"\n',
    "other order.csv": 'note,page,time,user_id\n"two\n\nlines, ""quoted""",/a,10:00,007\n,/b,10:01,7\n',
    "separator ends rows.csv": HEADER + "007,10:00,/a,\n7,10:01,/b,\n",
    "separator ends header.csv": CLEAN.replace("page\n", "page,\n"),
    "lines.jsonl": '{"user_id":"007","time":"10:00","page":"/a"}\n{"page":"/b","Time":"10:01","userId":7}',
}

FAULTY = {
    "widths.csv": HEADER + "a,1\nb,2,/b\nc,3,/c,x\nd,4,/d,e,\ne,5,/e\n",
    "one quote.csv": HEADER + 'a,1,"/a\nb,2,/b\nc,3,"/c"\n',
    "two quotes.csv": HEADER + 'a,1,"/a\nb,2,/b\nc,3,/c"\n',
    "open quote.csv": HEADER + 'a,"1,/a\n' + "b,2,/b\n" * 2000,
    "cut quote.csv": HEADER + 'a,1,/a\nb,2,"/b',
    "cut time.csv": "user_id,page,time\n" + "a,/a,2025-03-14 10:00\n" * 3 + "b,/b,2025-03-1",
    "long.csv": HEADER + f'a,1,{"x" * LONGEST_LINE}\nb,2,"{"x" * 200_000}"\n',
    "broken.jsonl": '{"user_id":"a","time":1,"page":null}\n[1]\n{"user_id":"\\ud800"}\n{"user_id":"b","ti',
    "deep.jsonl": "".join(f'{{"user_id":1,"time":1,"page":1,"x":{"[" * n}{"]" * n}}}\n' for n in (900, 100_000)),
    "empty.csv": "",
    "header only.csv": HEADER,
}

PACKED = {
    "two.zip": zipped(
        {"a.csv": CLEAN, "b/c.csv.gz": gzip.compress(SAVED["other order.csv"].encode()), "README.md": ""}
    ),
    "with parquet.zip": zipped({"part-0": as_parquet(ROWS), "part-1.parquet": as_parquet(ROWS)}),
    "page=%2Fx/a.csv": "user_id,time\nann,10:00\n",
    "page=%2Fy/a.jsonl": '{"user_id": "bob", "time": "10:00"}',
    "page=%2Fz/a.csv": HEADER + "cat,10:00,/own\ndan,10:00,\n",
    "page=__HIVE_DEFAULT_PARTITION__/a.csv": "user_id,time\neve,10:00\n",
}


def saved(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return list_files(str(folder))


@pytest.fixture(scope="module")
def read(spark, tmp_path_factory):
    files = saved(tmp_path_factory.mktemp("tables"), SAVED | FAULTY | PACKED)
    by_file = defaultdict(list)
    for row in read_table(spark, files, COLUMNS).collect():
        by_file[row.file].append(row)
    return by_file


@pytest.mark.parametrize("name", SAVED)
def test_a_file_as_people_save_it_gives_the_rows_of_the_clean_one(read, name):
    assert [(row.who, row.at, row.page) for row in read[name]] == ROWS


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("widths.csv", ["unreadable", "b", "unreadable", "unreadable", "e"]),
        ("one quote.csv", ["unreadable", "b", "c"]),
        ("two quotes.csv", ["unreadable", "b", "c"]),
        ("open quote.csv", ["unreadable", *"b" * 2000]),
        ("cut quote.csv", ["a", "unreadable"]),
        ("cut time.csv", ["a", "a", "a", "unreadable"]),
        ("long.csv", ["too_long", "b"]),
        ("broken.jsonl", ["a", "unreadable", "\ufffd" * 3, "unreadable"]),
        ("deep.jsonl", ["1", "unreadable"]),
        ("empty.csv", []),
        ("header only.csv", []),
    ],
)
def test_a_faulty_row_is_counted_and_spoils_no_other(read, name, expected):
    assert [row.problem or row.who for row in read[name]] == expected


@pytest.mark.parametrize(
    "name", ["two.zip!/a.csv", "two.zip!/b/c.csv.gz", "with parquet.zip!/part-0", "with parquet.zip!/part-1.parquet"]
)
def test_each_member_of_an_archive_is_a_file_of_its_own(read, name):
    assert [(row.who, row.at, row.page) for row in read[name]] == ROWS


def test_a_partition_folder_gives_the_column_that_its_files_lack(read):
    pages = {row.who: row.page for name in PACKED if name.startswith("page=") for row in read[name]}

    assert pages == {"ann": "/x", "bob": "/y", "cat": "/own", "dan": None, "eve": None}


def test_the_setting_gives_the_encoding_of_a_file_that_has_no_byte_order_mark(tmp_path):
    text = "größe,page\nmüller,/küche/€\n"
    saved(tmp_path, {"a.csv": text.encode("cp1252"), "b.csv": text.encode("utf-8-sig"), "c.csv": text.encode("utf-16")})
    files = source_files(Source(path=str(tmp_path), encoding="Windows-1252"), "logs")

    assert [first_records(file, columns_of(file)) for file in files] == 3 * [
        {"größe": ["müller"], "page": ["/küche/€"]}
    ]


def test_nested_parquet_values_become_json(tmp_path):
    lists = [[{"id": 'a "b"\\\n\x01ü', "n": 1, "tags": ["x", None]}, None], None, []]
    maps = pa.array([[("k", "v"), ("l", None)], [], None], pa.map_(pa.string(), pa.string()))
    pq.write_table(pa.table({"lists": lists, "maps": maps}), tmp_path / "a.parquet")

    texts = first_records(list_files(str(tmp_path))[0], ["lists", "maps"])

    assert [text and json.loads(text) for text in texts["lists"]] == lists
    assert texts["maps"] == ['{"k": "v", "l": null}', "{}", None]


@pytest.mark.parametrize("time_format", [None, "yyyy-dd-MM HH:mm:ss"])
def test_the_times_that_arrow_parses_are_those_that_spark_would(spark, tmp_path, time_format):
    zoned = ["2025-03-01T10:00:00Z", "2025-03-01 10:00:00.123456-03:30", "2025-03-01T10:00:00+19:00"]
    local = ["2025-03-01 10:00:00", "2025-03-30T02:30:00.5", "2025-10-26 02:30:00", "1 Mar 2025"]
    columns = [zoned, local, [*local, "2025-02-30 10:00:00"], *([f"1740823200{'1' * n}", "45717"] for n in (0, 3, 6))]
    files = saved(tmp_path, {f"{n}.csv": "time,x\n" + ",x\n".join([*texts, ""]) for n, texts in enumerate(columns)})
    records, source = read_table(spark, files, {"time": "time"}), Source(path="logs", time_format=time_format)

    with_arrow, without = (with_time(one, source, "Europe/Berlin") for one in (records, without_typed(records, "time")))

    assert with_arrow.toArrow() == without.toArrow()
    assert records.where("_instant_time is not null or _local_time is not null").count() == 8


def test_a_row_has_the_number_of_the_line_on_which_it_starts(read):
    assert [row.line for row in read["other order.csv"]] == [2, 5]


def test_json_numbers_keep_their_spelling_and_nested_fields_have_dotted_names(tmp_path):
    lines = '{"user":{"id":1234.50}}\n{"user":{"id":1234.5}}\n{"user.id":12345678901234567890123}\n{"user":3}'
    (file,) = saved(tmp_path, {"a.json": lines})

    assert first_records(file, ["user.id"]) == {"user.id": ["1234.50", "1234.5", "12345678901234567890123", None]}


def test_parquet_values_of_any_type_become_text(tmp_path):
    values = {
        "whole_float": [12345678901.0],
        "decimal": [Decimal("1234.50")],
        "category": pa.array(["view"]).dictionary_encode(),
        "day": [date(2025, 3, 1)],
        "instant": pa.array([datetime(2025, 3, 1, 10, tzinfo=UTC)], pa.timestamp("ms", "Asia/Tokyo")),
        "bytes": [b"m\xfc"],
        "user": [{"id": 7, "tags": ["a"]}],
    }
    pq.write_table(pa.table(values), tmp_path / "a.parquet")
    (file,) = list_files(str(tmp_path))

    assert {name: texts[0] for name, texts in first_records(file, columns_of(file)).items()} == {
        "whole_float": "12345678901",
        "decimal": "1234.50",
        "category": "view",
        "day": "2025-03-01",
        "instant": "2025-03-01 10:00:00.000Z",
        "bytes": "m\\xfc",
        "user": json.dumps({"id": 7, "tags": ["a"]}),
        "user.id": "7",
        "user.tags": '["a"]',
    }


def test_a_missing_column_is_named_with_those_there_and_the_fix(spark, tmp_path):
    files = saved(tmp_path, {"2025-03-01.csv": "Clicks\nuser_id,event_time,event_type\n1,10:00,view\n"})

    with pytest.raises(UserError) as refusal:
        read_table(spark, files, {"visitor": "user", "time": "event_time"}, fix=set_under("logs.columns"))

    assert str(refusal.value) == (
        'No column "user" in 2025-03-01.csv. It has: user_id, event_time, event_type.\n'
        'Set visitor = "user_id" under [logs.columns] in site.toml.'
    )


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", CLEAN.encode("utf-16-le"), "(?s)not UTF-8.*set encoding"),
        ("a.csv.zst", pa.compress(CLEAN.encode(), "zstd", asbytes=True)[:-5], "a.csv.zst cannot be read.*cut off"),
        ("a.csv.zst", CLEAN, "a.csv.zst cannot be read.*misnamed"),
        ("a.zip", zipped({"a.csv": CLEAN})[:-30], "a.zip cannot be read as a zip archive"),
        ("a.xlsx", b"PK\x03\x04\x14\x00\x00\x00\x08\x00", "not UTF-8"),
        ("a.csv.gz", gzip.compress(CLEAN.encode())[:-12], "cut off"),
        ("a.csv", "007,10:00,/a\n", "has no header"),
        ("a.csv", "user_id,time,page,time\n", '2 columns called "time"'),
        ("a.json", '[\n{"user_id": 1}\n]', "one JSON array"),
        ("a.json", '{"user_id": 1, "at": {"utc": 2}, "page": 3}', "It has: user_id, at.utc, page"),
    ],
)
def test_a_file_that_cannot_be_the_table_is_refused_with_the_cause(spark, tmp_path, name, content, message):
    with pytest.raises(UserError, match=message):
        read_table(spark, saved(tmp_path, {name: content}), COLUMNS)


def test_a_position_past_the_last_column_is_refused(spark, tmp_path):
    with pytest.raises(UserError, match="from 0 to 2"):
        read_table(spark, saved(tmp_path, {"a.csv": "007,10:00,/a\n"}), {"who": 0, "at": 3})


def test_a_line_of_a_hundred_megabytes_is_rejected_without_being_held(tmp_path):
    with gzip.open(tmp_path / "a.csv.gz", "wt", compresslevel=1) as file:
        file.writelines([*["x" * 1_000_000] * 100, "\nnext\n"])

    tracemalloc.start()
    lines = list(numbered_lines(str(tmp_path / "a.csv.gz")))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert lines == [(1, None, "too_long"), (2, "next", None)]
    assert peak < 10_000_000
