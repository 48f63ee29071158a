"""Settings that name the columns of users' tables."""

import re
from typing import Annotated

from pydantic import BeforeValidator, model_validator

from intentcast.config.section import Section


def _name_or_position(column: object) -> object:
    if type(column) not in (int, str) or column == "" or (isinstance(column, int) and column < 0):
        raise ValueError("a column is a name from the header, or a position from 0")
    # The environment can give a position only as text.
    return int(column) if isinstance(column, str) and re.fullmatch("[0-9]{1,3}", column) else column


Column = Annotated[int | str, BeforeValidator(_name_or_position)]
"""A header name, or a position from 0 where there is no header."""


def _one_or_several(columns: object) -> object:
    return list(map(_name_or_position, columns)) if isinstance(columns, list) else _name_or_position(columns)


Columns = Annotated[int | str | list[int | str], BeforeValidator(_one_or_several)]
"""A column, or a list of columns of which each row takes the first that has a value."""


class LogColumns(Section):
    """The `[logs.columns]` table. It maps the columns of the `table` format, or replaces some of a tracker's."""

    visitor: Columns
    time: Columns
    event: Columns | None = None
    page: Columns | None = None
    item: Columns | None = None
    item_name: Columns | None = None
    category: Columns | None = None
    user: Columns | None = None
    session: Columns | None = None
    event_id: Columns | None = None
    order_id: Columns | None = None
    value: Columns | None = None
    price: Columns | None = None
    quantity: Columns | None = None
    currency: Columns | None = None
    agent: Columns | None = None
    device: Columns | None = None
    country: Columns | None = None
    channel: Columns | None = None
    consent: Columns | None = None

    @model_validator(mode="before")
    @classmethod
    def _both_or_neither(cls, given: object) -> object:
        # A tracker's format knows its own visitor and time.
        if isinstance(given, dict) and given.keys().isdisjoint({"visitor", "time"}):
            return {"visitor": [], "time": []} | given
        return given

    def choices(self) -> dict[str, list[int | str]]:
        """Return the list of columns for each key that is set."""
        given = self.model_dump(exclude_none=True)
        return {key: one if isinstance(one, list) else [one] for key, one in given.items() if one != []}
