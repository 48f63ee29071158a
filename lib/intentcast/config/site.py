"""A site's whole configuration."""

from datetime import date
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from intentcast.config.orders import Orders, Revenue
from intentcast.config.recipe import Recipe
from intentcast.config.section import Location, Section
from intentcast.config.segment_checks import Available, check_segments
from intentcast.config.segments import Segment, Segments, check_name
from intentcast.config.sources import NO_LOGS, Customers, Logs
from intentcast.config.tracking import Tracking
from intentcast.errors import listing
from intentcast.schemas import Target


class WarehouseSettings(Section):
    """The `[warehouse]` table: its folder, retention and Hive catalog."""

    path: Location
    keep_days: int | None = Field(default=None, le=36_500)
    catalog: str | None = Field(default=None, pattern=r"^([a-z][a-z0-9_-]{0,99}\.)?[a-z][a-z0-9_]{0,99}$")


class Events(Section):
    """The site's own event names. Each unset key defaults to the names that the log format uses."""

    page_view: list[str] | None = None
    cart: list[str] | None = None
    screen_view: list[str] | None = None
    ping: list[str] | None = None
    refund: list[str] | None = None
    cart_removal: list[str] | None = None
    cart_view: list[str] | None = None


class Outcome(Section):
    """One `[outcomes.NAME]` table: the events, pages, categories or orders that count as a conversion."""

    events: list[str] = Field(default_factory=list)
    pages: list[str] = Field(default_factory=list)
    categories: list[str] = Field(default_factory=list)
    orders: bool = False


class MainOutcome(Outcome):
    """The `[outcome]` table, which counts the orders file by default."""

    name: str = "purchase"
    orders: bool = True


class Sessions(Section):
    """The `[sessions]` table: the inactivity gap and the bot limits."""

    gap_minutes: int = Field(default=30, ge=1, le=720)
    bots: bool = True
    bot_events: int = Field(default=2000, ge=1)
    bot_minutes: int = Field(default=600, ge=1)


class Features(Section):
    """The `[features]` table: the look-back, the horizon and the sampling of examples."""

    lookback_days: int = Field(default=28, ge=1, le=365)
    horizon_days: int = Field(default=7, ge=1, le=90)
    max_steps: int = Field(default=64, ge=1, le=1024)
    idle_share: float = Field(default=0.1, gt=0, le=1)
    sample_above: int = Field(default=100_000, ge=1)


class Predictions(Section):
    """The `[predictions]` table: the targets that are trained and scored."""

    targets: tuple[Target, ...] = Field(default=tuple(Target), min_length=1)

    def of_outcome(self, outcome: str) -> list[Target]:
        """Return the targets of the outcome with this key. Only the main one has `churn` and `customer`."""
        return [target for target in Target if target in self.targets and (target.is_essential or not outcome)]


class Fitting(Section):
    """The `[fitting]` table, which can name a command that fits models on another machine."""

    command: tuple[str, ...] = ()


class Gate(Section):
    """The `[gate]` table: the test periods, the minimum numbers of buyers and the promotion policy."""

    visitor_test_days: int = Field(default=7, ge=1)
    session_test_days: int = Field(default=14, ge=1)
    churn_test_days: int = Field(default=7, ge=1)
    customer_test_days: int = Field(default=7, ge=1)
    training_buyers: int = Field(default=100, ge=1)
    test_buyers: int = Field(default=20, ge=1)
    promotion: Literal["automatic", "manual"] = "automatic"
    fair: tuple[str, ...] = ()


class Export(Section):
    """The `[export]` table: the destinations, the segments to export and the consent policy."""

    to: tuple[str, ...] = ()
    segments: tuple[str, ...] = ()
    nightly: bool = False
    require_consent: bool = True
    ga4_stream_id: str | None = Field(default=None, pattern=r"^\d+$")


class Monitor(Section):
    """The `[monitor]` table: how lift is measured, and the thresholds of the alarms."""

    since: date | None = None
    lift_days: int = Field(default=28, ge=1, le=365)
    smallest_lift_percent: float = Field(default=20, ge=1, le=1000)
    accuracy_nights: int = Field(default=7, ge=1, le=28)
    max_auc_loss: float = Field(default=0.03, ge=0, le=0.5)
    max_drift: float = Field(default=0.25, gt=0)
    max_age_days: int = Field(default=35, ge=1)


class Nightly(Section):
    """The `[nightly]` table: late data and the thresholds of the feed checks."""

    late_days: int = Field(default=3, ge=0)
    max_unreadable_percent: float = Field(default=5, ge=0, le=100)
    min_size_percent: float = Field(default=100 / 3, ge=0, le=100)
    expected_purchases: int = Field(default=10, ge=1)


class SparkSettings(Section):
    """The `[spark]` table: how the Spark session is started."""

    master: str = "local[*]"
    memory: str = Field(default="4g", pattern=r"^\d+[mg]$")
    properties: dict[str, str | bool] = Field(default_factory=dict)


class Site(Section):
    """All the settings of site.toml, validated."""

    logs: Logs
    warehouse: WarehouseSettings
    orders: Orders | None = None
    customers: Customers | None = None
    revenue: Revenue = Revenue()
    events: Events = Events()
    outcome: MainOutcome = MainOutcome()
    outcomes: dict[str, Outcome] = Field(default_factory=dict)
    sessions: Sessions = Sessions()
    features: Features = Features()
    predictions: Predictions = Predictions()
    # Validating the default gives it the folder of site.toml, in which it looks for the user's modules.
    training: Recipe = Field(default_factory=dict, validate_default=True)
    fitting: Fitting = Fitting()
    gate: Gate = Gate()
    segments: Segments = Segments()
    nightly: Nightly = Nightly()
    export: Export = Export()
    monitor: Monitor = Monitor()
    tracking: Tracking = Tracking()
    spark: SparkSettings = SparkSettings()

    @property
    def outcome_names(self) -> list[str]:
        """The names of all outcomes, with the main one first."""
        return [self.outcome.name, *self.outcomes]

    @property
    def outcome_targets(self) -> dict[str, list[Target]]:
        """The targets of each outcome by its name, with the main one first."""
        return {key or self.outcome.name: self.predictions.of_outcome(key) for key in ("", *self.outcomes)}

    @property
    def all_segments(self) -> dict[str, Segment]:
        """All segments by name, including disabled ones, since others may still exclude them."""
        return self.segments.resolved(self.outcome_targets, self.features.lookback_days)

    @property
    def enabled_segments(self) -> dict[str, Segment]:
        return {name: segment for name, segment in self.all_segments.items() if segment.enabled}

    @property
    def capped_days(self) -> int:
        """The longest window of any frequency cap, in nights, including the current one."""
        return max((cap.per_days for cap in (self.segments, *self.all_segments.values()) if cap.max_times), default=1)

    @model_validator(mode="before")
    @classmethod
    def _orders_need_no_logs(cls, given: Any) -> Any:
        logs = given.get("logs", {}) if isinstance(given, dict) and given.get("orders") else None
        if isinstance(logs, dict) and logs.keys().isdisjoint({"path", "table", "format", "columns"}):
            return given | {"logs": logs | {"format": NO_LOGS}}
        return given

    @model_validator(mode="after")
    def _tables_agree(self) -> Self:
        if self.logs.is_absent and not self.orders:
            raise ValueError("there is nothing to read. Add path and format under [logs], or an [orders] table")
        for name, outcome in self.outcomes.items():
            if name == self.outcome.name:
                raise ValueError(f'[outcome] is already called "{name}". Give [outcomes.{name}] another name')
            if not (outcome.events or outcome.pages or outcome.categories or outcome.orders):
                raise ValueError(f"[outcomes.{name}] needs events, pages, categories or orders")
        for name in self.outcome_names:
            check_name(name)
        features = self.features
        available = Available(
            self.outcome_targets, features.lookback_days, self.warehouse.keep_days, bool(self.customers)
        )
        check_segments(self.all_segments, available)
        for name in set(self.export.segments) - set(self.enabled_segments):
            raise ValueError(
                f'[export] names "{name}", which is not an enabled segment. There are: {listing(self.enabled_segments)}'
            )
        least = max(features.lookback_days + features.horizon_days, self.capped_days)
        if self.warehouse.keep_days is not None and self.warehouse.keep_days < least:
            raise ValueError(
                f"keep_days under [warehouse] must be at least {least}, the days that labels and frequency caps need"
            )
        return self
