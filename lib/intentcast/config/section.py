"""The base class and the path type that all tables of site.toml share."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationInfo


class Section(BaseModel):
    """An immutable table of site.toml that rejects unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


def _from_settings_folder(location: str, info: ValidationInfo) -> str:
    if "://" in location and not location.startswith("file://"):
        return location
    folder = info.context["folder"] if info.context else Path.cwd()
    return str((folder / Path(location.removeprefix("file://")).expanduser()).resolve())


Location = Annotated[str, Field(min_length=1), AfterValidator(_from_settings_folder)]
"""A URI, or a path that is resolved against the folder of site.toml."""
