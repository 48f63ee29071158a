"""Settings for what is read: the logs, the orders file and the customer table."""

import codecs
import re
from collections.abc import Iterable
from typing import Literal, Self
from zoneinfo import available_timezones

from pydantic import Field, SecretStr, field_validator, model_validator

from intentcast.config.columns import Column, LogColumns
from intentcast.config.section import Location, Section
from intentcast.errors import suggestion

NO_LOGS = "none"
"""The format of a site that has an orders file and no logs."""

_CONTACT = re.compile(r"(.*[ _.-])?(e-?mail|(tele|mobile|cell)?phone)([ _-]?(address|number))?", re.IGNORECASE)


def refuse_contact_columns(names: Iterable[str]) -> None:
    """Raise if any of the attribute `names` looks like an e-mail or phone column."""
    for name in names:
        if _CONTACT.fullmatch(name.strip()):
            raise ValueError(f'"{name}" would put contact details into the models and tables. Leave it out')


def zone_suggestion(zone: str) -> str:
    """Return a hint for an unknown time zone name."""
    return suggestion(zone, sorted(available_timezones()), otherwise='Give an IANA name, such as "Europe/Berlin".')


class Source(Section):
    """The settings that all inputs share: their location, and how text, times and amounts are written."""

    path: Location = ""
    table: str | None = Field(default=None, min_length=1)
    """A table or view that the Spark session can read, in place of `path`."""
    encoding: str | None = None
    time_format: str | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    decimal: Literal[".", ","] | None = None

    @field_validator("encoding")
    @classmethod
    def _is_an_encoding(cls, encoding: str | None) -> str | None:
        try:
            "".encode(encoding or "utf-8")
        except LookupError:
            raise ValueError('there is no such encoding. Give a name such as "windows-1252" or "shift_jis"') from None
        return encoding and codecs.lookup(encoding).name

    @property
    def is_absent(self) -> bool:
        """Whether the site does without this input."""
        return False

    @model_validator(mode="after")
    def _has_one_location(self) -> Self:
        if self.path and self.table:
            raise ValueError("path and table are both set. Remove one")
        if not (self.path or self.table or self.is_absent):
            raise ValueError('there is no "path". Add a line path = "...", or table = "catalog.schema.name"')
        return self


class Logs(Source):
    """The `[logs]` table: where the logs are, their format and the site's time zone."""

    format: str
    timezone: str = "UTC"
    columns: LogColumns | None = None
    cookie: Column | None = None
    behind_proxy: bool | None = None
    """Whether an access log's clients are in X-Forwarded-For. If unset, it is assumed for private addresses."""
    hash_key: SecretStr | None = None

    @property
    def is_absent(self) -> bool:
        return self.format == NO_LOGS and not (self.path or self.table)

    @field_validator("timezone")
    @classmethod
    def _is_a_zone(cls, zone: str) -> str:
        if zone not in available_timezones():
            raise ValueError(f"there is no such zone. {zone_suggestion(zone)}")
        return zone


class CustomerColumns(Section):
    """`[customers.columns]`. `user` defaults to the column `user_id`, and every other key to its own name."""

    user: Column | None = None
    valid_from: Column | None = None
    consent: Column | None = None
    email: Column | None = None
    phone: Column | None = None
    first_name: Column | None = None
    last_name: Column | None = None
    country: Column | None = None
    zip: Column | None = None


class Customers(Source):
    """The `[customers]` table: where the customer table is, and which attributes the models may use."""

    columns: CustomerColumns = CustomerColumns()
    attributes: list[str] = Field(default_factory=list)
    phone_country: str | None = Field(default=None, pattern="^[A-Za-z]{2}$")

    @field_validator("attributes")
    @classmethod
    def _are_not_contact_details(cls, attributes: list[str]) -> list[str]:
        refuse_contact_columns(attributes)
        return list(dict.fromkeys(attributes))
