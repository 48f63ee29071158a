"""The `[training]` table: all that decides a model besides its data."""

from typing import Literal

from pydantic import Field

from intentcast.config.section import Section

Merging = Literal["none", "natural", "fibonacci", "exponent"]
Group = Literal["page", "click", "time", "user", "calendar", "place"]


class Recipe(Section):
    """The defaults are those of the default model. Each other kind brings its own for the keys not set."""

    model: str = "blend"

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
