"""Tags that fit a registry's limits, and that still read back whole."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache

LONGEST_RUN_TAG = 5000
LONGEST_VERSION_TAG = 100_000
LONGEST_UNITY_CATALOG_TAG = 256
"""Databricks documents 1,000 characters for a plain tag and 256 for a governed one, which an admin can make of any."""

_CUT = " [cut]"


def shortened(tags: Mapping[str, str], longest: int) -> dict[str, str]:
    """Return the tags with no space around a value, and with each longer than `longest` cut and marked as such."""
    return {
        key: value.strip() if len(value) <= longest else value[: longest - len(_CUT)].strip() + _CUT
        for key, value in tags.items()
    }


class WholeTags(Mapping[str, str]):
    """A version's tags. The originals are fetched only when a value that was cut is read."""

    def __init__(self, stored: Mapping[str, str], originals: Callable[[], Mapping[str, str]]) -> None:
        self._stored, self._originals = stored, cache(originals)

    def __getitem__(self, key: str) -> str:
        value = self._stored[key]
        return self._originals().get(key, value) if value.endswith(_CUT) else value

    def __contains__(self, key: object) -> bool:
        return key in self._stored

    def __iter__(self) -> Iterator[str]:
        return iter(self._stored)

    def __len__(self) -> int:
        return len(self._stored)

    def __repr__(self) -> str:
        return repr(self._stored)
