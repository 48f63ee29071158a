"""Size limits for a row. Each is far above real logs, and a row that exceeds one is rejected with a reason."""

LONGEST_LINE = 1_000_000
"""The maximum number of characters in a line of a text file, or in a CSV row that spans lines."""

MOST_LINES_IN_ROW = 1_000
"""The maximum number of lines in a CSV row whose quoted fields hold line breaks."""

LONGEST_FIELD = 16_384
"""The maximum number of characters in a stored field, such as an id or the path of a page."""
