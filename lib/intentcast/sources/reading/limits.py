"""The most that a row may hold. Each is far above real logs; a row past one is rejected with its reason."""

LONGEST_LINE = 1_000_000
"""Characters in a line of a text file, or in a CSV row that spans lines."""

MOST_LINES_IN_ROW = 1_000
"""Lines in a CSV row whose quoted fields hold line breaks."""

LONGEST_FIELD = 16_384
"""Characters in a field that is kept, such as an id or the path of a page."""
