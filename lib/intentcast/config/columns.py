"""Settings that name the columns of users' tables."""

import re
from typing import Annotated

from pydantic import BeforeValidator

from intentcast.config.section import Section


def _name_or_position(column: object) -> object:
    if type(column) not in (int, str) or column == "" or (isinstance(column, int) and column < 0):
        raise ValueError("a column is a name from the header, or a position from 0")
    # The environment can give a position only as text.
    return int(column) if isinstance(column, str) and re.fullmatch("[0-9]{1,3}", column) else column


Column = Annotated[int | str, BeforeValidator(_name_or_position)]
"""A header name, or a position from 0 where there is no header."""


class LogColumns(Section):
    """The `[logs.columns]` table, which maps the columns of the `table` format."""

    visitor: Column
    time: Column
    event: Column | None = None
    page: Column | None = None
    item: Column | None = None
    category: Column | None = None
    user: Column | None = None
    session: Column | None = None
    event_id: Column | None = None
    order_id: Column | None = None
    value: Column | None = None
    currency: Column | None = None
    agent: Column | None = None
    device: Column | None = None
    country: Column | None = None
    channel: Column | None = None
    consent: Column | None = None
