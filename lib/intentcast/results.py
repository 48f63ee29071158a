"""What the methods of `Project` return. docs/api.md describes each."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from intentcast.activation.files import ExportedFile
    from intentcast.activation.owed import Removal
    from intentcast.config.event_mapping import EventMapping
    from intentcast.config.segments import Segment
    from intentcast.config.site import Site
    from intentcast.evaluation.metrics import Estimate, Slice
    from intentcast.evaluation.revenue import RevenueMetrics
    from intentcast.ingest.discovery.survey import Readiness, Survey
    from intentcast.locations import AnyPath
    from intentcast.monitoring.findings import Findings
    from intentcast.monitoring.status import ExportStatus, LastNight, LastRun, ModelStatus
    from intentcast.privacy.decisions import Decisions
    from intentcast.privacy.held import Held
    from intentcast.privacy.scores import Score
    from intentcast.registry.registry import Decision, Version
    from intentcast.reporting.page import Page, TextTable
    from intentcast.schemas import Target
    from intentcast.segments.sizes import Size


@dataclass(frozen=True)
class InitResult:
    config: Path
    site: Site
    """The settings with which the logs were read."""
    sources: dict[str, dict]
    """The `[logs]`, `[orders]` and `[customers]` tables that were detected."""
    survey: Survey
    mapping: EventMapping
    readiness: list[Readiness]
    assumed_zone: bool
    warnings: list[str]
    has_only_orders: bool


@dataclass(frozen=True)
class SessionizeResult:
    days: list[date]
    """The days whose events were written."""
    rows_read: int
    rows_accepted: int
    rows_rejected: dict[str, int]
    """By reason."""


@dataclass(frozen=True)
class FeaturesResult:
    built: dict[str, list[date]]
    """The days that were stale and have been built, by the name of the table."""
    examples: dict[str, int]
    """How many rows each table has now."""


@dataclass(frozen=True)
class TrainedModel:
    outcome: str
    version: Version
    slices: dict[str, Slice]
    """Its metrics on each slice of the test period. The rule is not tested, and has none."""
    is_champion: bool
    verdict: str
    revenue: dict[str, RevenueMetrics] = field(default_factory=dict)
    """The metrics of its expected revenue and of the rule's, where the target has one."""


@dataclass(frozen=True)
class SegmentsResult:
    day: date
    sizes: dict[str, Size]
    definitions: dict[str, Segment]
    models: dict[str, Version]
    """The versions that scored the day, by target. A further outcome's are under names such as `visitor_quote`."""


@dataclass(frozen=True)
class PreviewResult(SegmentsResult):
    overlaps: dict[tuple[str, str], int]
    """How many people are in both, for each pair of segments that shares any."""


@dataclass(frozen=True)
class NightResult(SegmentsResult):
    report: AnyPath
    exported: list[ExportedFile]
    warnings: list[str]


@dataclass(frozen=True)
class RunResult:
    day: date
    models: list[TrainedModel]
    night: NightResult | None
    """None if the day's segments had been exported, and were left as they are."""
    segments_folder: AnyPath
    local_mlflow_uri: str | None


@dataclass(frozen=True)
class DemoResult:
    config: Path
    run: RunResult


@dataclass(frozen=True)
class ExportResult:
    day: date
    folder: AnyPath
    files: list[ExportedFile]


@dataclass(frozen=True)
class MonitorResult:
    site: Site
    findings: dict[str, Findings]
    """By the name of the outcome."""
    alarms: list[str]
    """The reasons to retrain, which are empty if there are none."""


@dataclass(frozen=True)
class StatusResult:
    warehouse: str
    last_night: LastNight | None = None
    days_without_logs: list[date] = field(default_factory=list)
    unpublished_nights: list[date] = field(default_factory=list)
    """Both lists cover the 28 days up to yesterday."""
    models: list[ModelStatus] = field(default_factory=list)
    exports: list[ExportStatus] = field(default_factory=list)
    pending_removals: int = 0
    """The rows of forgotten people that the next export will remove from the lists."""
    runs: list[LastRun] = field(default_factory=list)
    running: str | None = None
    """The command that is writing to the warehouse now, with its process and its start."""
    problems: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class ForgetResult:
    rows: dict[str, int]
    """How many rows each table had of them."""
    devices: int
    shared_devices: int
    still_uploaded: list[Removal]
    """Their rows in the lists that were exported last."""
    dry_run: bool


@dataclass(frozen=True)
class ExplainResult:
    held: Held
    """Who they are, their rows of each table, and what is held on them elsewhere."""
    scores: list[Score]
    """The latest of each of their scores, up to the night."""
    night: Decisions | None
    """Their arm, segments and exports on the night. It is None if no night has been published."""
    path: Path
    """The file that answers an access request."""


@dataclass(frozen=True)
class ModelReview:
    name: str
    """The registered model's name in MLflow."""
    target: Target
    version: Version
    champion: Version | None
    versions: list[Version]
    decisions: list[Decision]
    verdict: str = ""
    comparison: TextTable | None = None
    """The version's test metrics beside the champion's and the rule's. The rule itself has none, and no card."""
    provenance: str = ""
    card: AnyPath | None = None


@dataclass(frozen=True)
class Promotion:
    champion: Version
    previous: Version | None
    is_rollback: bool = False


@dataclass(frozen=True)
class StudyResult:
    page: Page
    estimates: dict[str, Estimate]
    path: AnyPath
