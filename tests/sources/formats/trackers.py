"""Writes a tracker's files, and reads them as far as cleaning."""

import gzip
import json
from datetime import UTC, datetime

from pyspark.sql import functions as F

from intentcast.config.sources import Logs
from intentcast.sources.cleaning import clean
from intentcast.sources.files import list_files
from intentcast.sources.formats import FORMATS

NOW = datetime(2100, 1, 1, tzinfo=UTC)


def write(path, *lines):
    """Write texts as they are and anything else as JSON, and give the file as the readers take it."""
    data = "".join((line if isinstance(line, str) else json.dumps(line)) + "\n" for line in lines).encode()
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(gzip.compress(data) if path.suffix == ".gz" else data)
    return list_files(str(path))[0]


def raw_rows(spark, name, path, **settings):
    logs = Logs(path=str(path), format=name, **settings)
    return FORMATS[name].read(spark, list_files(logs.path), logs)


def read(spark, name, path, **settings):
    """The cleaned rows in file order, with `time` as text in UTC."""
    rows = clean(raw_rows(spark, name, path, **settings), "UTC", NOW)
    found = rows.withColumn("time", F.col("time").cast("string")).collect()
    return sorted(found, key=lambda row: (row.file, row.line))


def only(rows, *columns):
    return [tuple(row[column] for column in columns) for row in rows]
