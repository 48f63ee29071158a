"""The `[training]` table: the kind of model and its hyperparameters."""

import json
from hashlib import sha256
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, JsonValue, PrivateAttr

from intentcast.config.section import Section

Merging = Literal["none", "natural", "fibonacci", "exponent"]
Group = Literal["page", "click", "time", "user", "calendar", "place"]


class UserCode(BaseModel, frozen=True):
    """A copy of the user's modules that `model` and `extra_features` name."""

    sources: dict[str, str] = {}
    """The text of each file by its path, such as `shop/features.py`."""
    libraries: list[str] = []
    """The packages that the code needs and that are not copied, such as `sklearn`."""

    @property
    def digest(self) -> str | None:
        return sha256(json.dumps(self.sources, sort_keys=True).encode()).hexdigest()[:16] if self.sources else None


class Recipe(Section):
    """The kind of model and its hyperparameters. Each kind other than the default has its own defaults."""

    # An estimator's parameter may be infinite, which plain JSON would store as null.
    model_config = ConfigDict(ser_json_inf_nan="constants")

    model: str = "blend"
    parameters: dict[str, JsonValue] = Field(default_factory=dict)
    extra_features: str | None = None
    code_digest: str | None = None
    """Identifies the user's code, so that editing it makes another recipe. Training sets it."""

    units: int = Field(default=32, ge=1, le=1024)
    dropout: float = Field(default=0.3, ge=0, lt=1)
    batch_size: int = Field(default=256, ge=1, le=65536)
    learning_rate: float = Field(default=0.002, gt=0)
    epochs: int = Field(default=30, ge=1)
    patience: int = Field(default=3, ge=1)
    mixed_precision: bool | None = None
    seed: int = Field(default=1, ge=0, lt=2**31)

    leaves: int = Field(default=8, ge=2, le=1024)
    leaf_examples: int = Field(default=100, ge=1)
    column_share: float = Field(default=0.1, gt=0, le=1)
    shrinkage: float = Field(default=0.03, gt=0, le=1)
    leaf_penalty: float = Field(default=30, ge=0)
    random_splits: bool = False

    idle_weight: float = Field(default=1, gt=0, le=1)
    resampling: Literal["none", "under", "over"] = "none"
    others_per_buyer: int = Field(default=25, ge=1)
    most_examples: int = Field(default=2_000_000, ge=1000)

    length_limit: int | None = Field(default=None, ge=1)
    length_percentile: float = Field(default=100, gt=0, le=100)
    rare_page_percent: float = Field(default=0, ge=0, le=100)
    rare_click_percent: float = Field(default=0, ge=0, le=100)
    most_words: int = Field(default=300, ge=1, le=100_000)
    fewest_people: int = Field(default=30, ge=1)
    merging: Merging = "none"
    shuffle_steps: bool = False
    without: tuple[Group, ...] = ()
    ordinals: dict[str, list[str]] = Field(default_factory=dict)

    cut: Literal["page_views", "whole_session"] = "page_views"
    funnel_pages: tuple[str, ...] = ()
    funnel_events: tuple[str, ...] = ()
    section: tuple[str, ...] = ()

    _folder: Path | None = PrivateAttr(default=None)
    _code: UserCode = PrivateAttr(default=UserCode())

    def model_post_init(self, context: Any) -> None:
        self._folder = context["folder"] if context else None

    def __eq__(self, other: object) -> bool:
        """Compare the settings alone. A recipe that is read from a version's tag has no folder and no code."""
        return isinstance(other, Recipe) and self.model_dump() == other.model_dump()

    @property
    def has_estimator(self) -> bool:
        """Whether `model` names the user's own estimator, as `module:name`."""
        return ":" in self.model

    @property
    def folder(self) -> Path:
        """The folder of site.toml, where the user's modules are looked for first."""
        return self._folder or Path.cwd()

    @property
    def code(self) -> UserCode:
        """The user's code that `code_digest` identifies."""
        if self._code.digest != self.code_digest:
            raise ValueError("This recipe lacks its code. Attach it with `resolved`, or `with_code(bundle.user_code)`.")
        return self._code

    def with_code(self, code: UserCode) -> Self:
        """Return a copy that is fitted with `code`."""
        copy = self.model_copy(update={"code_digest": code.digest})
        copy._code = code
        return copy
