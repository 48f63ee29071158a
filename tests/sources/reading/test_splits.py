import gzip
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from intentcast.sources.files import list_files
from intentcast.sources.reading import splits
from intentcast.sources.reading.lines import read_lines
from intentcast.sources.reading.tables import read_table

COLUMNS = {"who": "who", "page": "page"}
PLAIN = [f"ü{number},/page/{number}" for number in range(9000)]
FAULTS = ["", "too,many,fields", 'a,"stray', "who,page", ",", 'b,"two\r\nlines"']


def both_ways(read, monkeypatch, size=120_000):
    """Return the rows as one task reads them, and as splits of this size do, with the splits of each file."""
    whole = read().toArrow().sort_by([("file", "ascending"), ("line", "ascending")])
    monkeypatch.setattr(splits, "SPLIT_BYTES", size)
    monkeypatch.setattr(splits, "_TASK_BYTES", size)
    frame = read()
    parts = frame.selectExpr("*", "spark_partition_id() as task").toArrow()
    tasks = parts.group_by("file").aggregate([("task", "count_distinct")]).to_pydict()
    in_order = parts.drop_columns("task").sort_by([("file", "ascending"), ("line", "ascending")])
    return whole, in_order, dict(zip(tasks["file"], tasks["task_count_distinct"], strict=True))


@pytest.mark.slow
def test_a_split_file_gives_the_rows_and_line_numbers_of_a_whole_one(spark, tmp_path, monkeypatch):
    faulty = "\r\n".join(["\ufeffwho,page", *FAULTS, *PLAIN, *FAULTS])
    files = {
        "faulty.csv": faulty.encode(),
        "old mac.csv": "\r".join(["who,page", *PLAIN]).encode(),
        "line breaks.csv": "".join(["who,page\n", *(f'v{n},"/page\n{n}"\n' for n in range(9000))]).encode(),
        "utf-16.csv": faulty.encode("utf-16"),
        "stored.csv.gz": gzip.compress(faulty.encode(), compresslevel=0),
        "a.jsonl": "\n".join(json.dumps({"who": n, "page": "/"}) for n in range(9000)).encode(),
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    ids = pa.array(range(12_000))
    pq.write_table(pa.table({"who": ids, "page": ids}), tmp_path / "a.parquet", row_group_size=1000)

    whole, split, tasks = both_ways(lambda: read_table(spark, list_files(str(tmp_path)), COLUMNS), monkeypatch)

    assert split == whole
    assert {name for name, count in tasks.items() if count > 1} == {"faulty.csv", "old mac.csv", "a.jsonl", "a.parquet"}
    last = split.filter(pa.compute.field("file") == "faulty.csv").to_pylist()[-4:]
    assert [(row["line"], row["problem"] or row["who"]) for row in last] == [
        (9008, "ü8999"),
        (9010, "unreadable"),
        (9011, "unreadable"),
        (9014, "b"),
    ]


def test_the_lines_of_a_large_log_keep_their_numbers_in_every_task(spark, tmp_path, monkeypatch):
    (tmp_path / "access").write_text("".join(f"{line}\n\n" for line in PLAIN))

    whole, split, tasks = both_ways(lambda: read_lines(spark, list_files(str(tmp_path))), monkeypatch)

    assert tasks == {"access": 2}
    assert split == whole
    assert (split["text"].to_pylist(), split["line"].to_pylist()) == (PLAIN, [*range(1, 18_000, 2)])
