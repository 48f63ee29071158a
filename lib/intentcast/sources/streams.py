"""Opens input files as bytes, and keeps a failure of their store apart from damage to their contents."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import PurePosixPath
from typing import IO, Any

import pyarrow as pa

from intentcast.errors import UserError
from intentcast.locations import is_remote, open_store

DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowException)
"""What a decompressor or a parser raises for bad bytes. A failure of the store is never one of these."""

IN_ARCHIVE = "!/"
"""What stands between a zip archive's name and its member's."""

TABLE_SCHEME = "table:"
"""What the URI of a slice of a table starts with."""

DECOMPRESSORS: dict[str, Callable[[Any], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".lzma": lzma.open,
    ".zst": lambda stream: io.BufferedReader(pa.CompressedInputStream(stream, "zstd")),
}

# Suffixes of files that are not data: notes, settings, checksums and unfinished downloads.
_NOT_DATA = {".md", ".toml", ".crc", ".md5", ".sha256", ".tmp", ".part", ".crdownload", ".gstmp", ".ini"}
_ARCHIVE = re.compile(rf"(.*?\.zip)(?:{IN_ARCHIVE}(.+))?", re.IGNORECASE | re.DOTALL)
_GZIP_MAGIC = b"\x1f\x8b"
_READ_AHEAD_BYTES = 2**22


class StoreError(Exception):
    """A remote store failed while a file was read. The cause is the driver's own error."""


def is_data(name: str) -> bool:
    """Return whether a file's path below its folder or archive is that of data, and not of a note or a marker."""
    path = PurePosixPath(name)
    hidden = any(part.startswith((".", "_", "~$")) and "=" not in part for part in path.parts)
    return not (hidden or path.suffix.lower() in _NOT_DATA or name.endswith(("/", "_$folder$")))


@contextmanager
def _failures_raised(uri: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise UserError(f"{uri} was removed while it was being read.\nRun the command again.") from error
    except Exception as error:
        if is_remote(uri):
            raise StoreError(f"The store failed while {uri} was read: {type(error).__name__}: {error}") from error
        if isinstance(error, OSError):
            raise UserError(f"Cannot read {uri}: {error.strerror}.\nFix or remove it.") from error
        raise


class _StoredBytes(io.RawIOBase):
    """A range of a store's file. Decompressors raise `OSError` for damage, so the store's own is converted here."""

    def __init__(self, uri: str, stream: IO[bytes], end: int | None) -> None:
        self._uri, self._stream, self._end = uri, stream, end

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._stream.seek(offset, whence)
        return self._stream.tell()

    def readinto(self, buffer: Any) -> int:
        with _failures_raised(self._uri):
            most = len(buffer) if self._end is None else min(len(buffer), self._end - self._stream.tell())
            data = self._stream.read(max(most, 0))
        buffer[: len(data)] = data
        return len(data)


@contextmanager
def _open_stored(uri: str, start: int = 0, end: int | None = None) -> Iterator[io.BufferedReader]:
    store, path = open_store(uri)
    with _failures_raised(uri):
        stream = store.open(path, block_size=_READ_AHEAD_BYTES)
        stream.seek(start)
    with stream:
        yield io.BufferedReader(_StoredBytes(uri, stream, end))


@contextmanager
def open_bytes(uri: str, start: int = 0, end: int | None = None) -> Iterator[io.BufferedReader]:
    """Open a file or an archive's member, and decompress it. Only a file that `is_plain` can be opened in part."""
    if uri.startswith(TABLE_SCHEME):
        raise UserError(
            f"This format reads lines of text, and {uri.removeprefix(TABLE_SCHEME)} is a table.\n"
            'Set path in place of table under [logs], or set format = "table" and map its columns.'
        )
    archive, name = _ARCHIVE.fullmatch(uri), uri
    with ExitStack() as stack:
        stream: Any = stack.enter_context(_open_stored(archive[1] if archive else uri, start, end))
        if archive:
            opened = stack.enter_context(zipfile.ZipFile(stream))
            name = archive[2] or _data_members(opened)[0].filename
            stream = stack.enter_context(_open_member(opened, name, archive[1]))
        suffix = PurePosixPath(name).suffix.lower()
        # BigQuery and Firehose add no suffix to what they gzip.
        if suffix not in DECOMPRESSORS and not start and stream.peek(2).startswith(_GZIP_MAGIC):
            suffix = ".gz"
        yield stack.enter_context(DECOMPRESSORS[suffix](stream)) if suffix in DECOMPRESSORS else stream


def is_archived(uri: str) -> bool:
    """Return whether `uri` is a zip archive or a member of one."""
    return bool(_ARCHIVE.fullmatch(uri))


def is_plain(uri: str) -> bool:
    """Return whether a file is neither compressed nor in an archive."""
    with open_bytes(uri) as stream:
        return isinstance(getattr(stream, "raw", None), _StoredBytes)


def first_bytes(uri: str) -> bytes:
    """Return the first four bytes of a file after decompression, or none if it is damaged."""
    try:
        with open_bytes(uri) as stream:
            return stream.read(4)
    except DAMAGE:
        return b""


def archive_members(uri: str) -> dict[str, int]:
    """Return the compressed size of each data file in a zip archive, by its path."""
    try:
        with _open_stored(uri) as stream, zipfile.ZipFile(stream) as archive:
            members = _data_members(archive)
    except DAMAGE as error:
        raise UserError(
            f"{uri} cannot be read as a zip archive: it is cut off, damaged or misnamed.\n"
            "Wait for its upload to finish, deliver it again, or move it away."
        ) from error
    sizes = {member.filename: member.compress_size for member in members}
    if len(sizes) < len(members):
        raise UserError(f"{uri} has two members of the same name.\nPack it again, with a name for each.")
    return sizes


def _data_members(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    return [member for member in archive.infolist() if is_data(member.filename)]


def _open_member(archive: zipfile.ZipFile, name: str, uri: str) -> IO[bytes]:
    try:
        return archive.open(name)
    except RuntimeError as error:
        raise UserError(
            f"{name} in {uri} has a password, or a kind of compression that cannot be read.\nUnpack the archive."
        ) from error
