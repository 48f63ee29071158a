import gzip
import io
import random

import fsspec
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from fsspec.spec import AbstractFileSystem

from intentcast.errors import UserError
from intentcast.sources.files import LogFile, list_files
from intentcast.sources.reading.tables import first_records
from intentcast.sources.streams import StoreError
from tests.sources.reading.test_tables import zipped

IDS = [str(random.Random(number).random()) for number in range(5000)]
TEXT = "\n".join(["who,page", *(f"{who},/" for who in IDS)]).encode()
pq.write_table(pa.table({"who": IDS}), PARQUET := io.BytesIO())
FILES = {
    "a.csv": TEXT,
    "a.csv.gz": gzip.compress(TEXT),
    "a.csv.zst": pa.compress(TEXT, "zstd", asbytes=True),
    "a.zip": zipped({"a.csv": TEXT}),
    "a.parquet": PARQUET.getvalue(),
}


class BrokenConnection(io.BytesIO):
    def read(self, size=-1):
        if self.tell() < 20_000 <= self.tell() + size:
            raise ConnectionResetError("Connection reset by peer")
        return super().read(size)


class FailingStore(AbstractFileSystem):
    """A remote store that loses its connection in the middle of each file."""

    protocol = "failing"

    def _open(self, path, *_, **__):
        return BrokenConnection(FILES[path.removeprefix("bucket/")])


@pytest.mark.parametrize("name", FILES)
def test_a_store_that_fails_in_mid_read_is_not_taken_for_a_damaged_file(name):
    fsspec.register_implementation("failing", FailingStore, clobber=True)

    with pytest.raises(StoreError, match=name) as failure:
        first_records(LogFile(f"failing://bucket/{name}", name, len(FILES[name]), ""), ["who"])

    assert isinstance(failure.value.__cause__, ConnectionResetError)


def test_a_file_that_is_removed_after_the_listing_is_named(tmp_path):
    (tmp_path / "a.csv").write_bytes(TEXT)
    (file,) = list_files(str(tmp_path))
    (tmp_path / "a.csv").unlink()

    with pytest.raises(UserError, match=r"a\.csv was removed"):
        first_records(file, ["who"])
