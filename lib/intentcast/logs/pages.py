"""A page is a path in lower case. The host goes, and so does the query, which holds addresses and tokens."""

import re

from pyspark.sql import Column
from pyspark.sql import functions as F

_PATH = r"(?s)^(?:(?:[a-z][a-z0-9+.-]*:)?//[^/?#]*)?([^?#]*)"


def page_of(url: Column) -> Column:
    path = F.regexp_extract(F.lower(url), _PATH, 1)
    # Inside a branch of `when`, the pattern would be matched a second time.
    return F.concat(path, F.when(path == "", "/").otherwise(""))


def page_name(url: str) -> str:
    """`page_of` for a page that the settings name."""
    return re.findall(_PATH, url.strip().lower())[0] or "/"
