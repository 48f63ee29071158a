"""RudderStack: its storage destinations write the calls of Segment's spec, and add a `rudderId`."""

from dataclasses import replace

from intentcast.sources.files import LogFile
from intentcast.sources.formats import segment
from intentcast.sources.reading.columns import lacking
from intentcast.sources.reading.tables import columns_of


def _recognises(file: LogFile) -> bool:
    return not lacking(columns_of(file), [("rudderId",)]) and segment.FORMAT.recognises(file)


FORMAT = replace(segment.FORMAT, recognises=_recognises)
