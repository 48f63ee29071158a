"""A site's models in the MLflow registry: one registered model for each target, with `@champion` serving."""

import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from mlflow.artifacts import download_artifacts
from mlflow.entities.model_registry import ModelVersion, RegisteredModel
from pydantic import BaseModel

from intentcast.errors import UserError
from intentcast.models.bundle import Bundle, with_onnx
from intentcast.registry.pyfunc import BUNDLE_FOLDER
from intentcast.registry.store import Store, TrackedRun
from intentcast.schemas import Target

CHAMPION = "champion"
PASSED, REFUSED, LEAKS, EXEMPT = "passed", "refused", "leaks", "exempt"
"""The values of a version's `gate` tag. The rule is exempt."""

CARD, COMPARISON = "model_card.html", "comparison.json"
"""The names of files in the MLflow run of every version except the rule's."""

_HISTORY = "history."


@dataclass(frozen=True)
class Version:
    """One registered version of a model, with its MLflow tags."""

    target: Target
    number: int
    tags: Mapping[str, str]
    run_id: str

    @property
    def is_foreign(self) -> bool:
        """Whether something other than Intentcast registered it."""
        return not {"model", "gate", "question"} <= self.tags.keys()

    @property
    def model(self) -> str:
        return self.tags.get("model", "unknown")

    @property
    def gate(self) -> str:
        return self.tags.get("gate", REFUSED)

    @property
    def is_rule(self) -> bool:
        return self.gate == EXEMPT

    @property
    def auc(self) -> float | None:
        """The test AUC, if any. The tag holds the value followed by its interval."""
        return float(self.tags["auc"].split()[0]) if "auc" in self.tags else None

    @property
    def auc_low(self) -> float | None:
        """The lower bound of the test AUC's interval, if any."""
        return float(self.tags["auc"].split()[1].lstrip("(")) if "(" in self.tags.get("auc", "") else None

    @property
    def tested_until(self) -> date:
        """The last day of logs that its training run read. It is after `last_day` if the tested fit serves."""
        return date.fromisoformat(self.tags["tested_until"]) if "tested_until" in self.tags else self.last_day

    @property
    def last_day(self) -> date:
        """The last day of logs that it saw."""
        return date.fromisoformat(self.tags["last_day"]) if "last_day" in self.tags else date.min


class Decision(BaseModel):
    """One move of `@champion`. MLflow keeps no history of aliases, so these are tags on the registered model."""

    action: Literal["promoted", "rolled_back"]
    before: int | None
    after: int
    by: str
    at: datetime
    why: str


class Registry:
    """One outcome's registered models: their versions, champions and promotion history."""

    def __init__(self, store: Store, warehouse_id: str, outcome: str = "") -> None:
        self.store, self._client, self._warehouse_id, self._outcome = store, store.client, warehouse_id, outcome

    @property
    def option(self) -> str:
        """The `--outcome` option for a suggested command. It is empty for the main outcome."""
        return self._outcome and f" --outcome {self._outcome}"

    def name(self, target: Target) -> str:
        """Return the name of the target's registered model in MLflow."""
        return "-".join(filter(None, (self.store.name, self._outcome, target)))

    def _registered(self, target: Target) -> RegisteredModel | None:
        with self.store.errors_explained():
            if not self._client.search_registered_models(f"name = '{self.name(target)}'"):
                return None
            found = self._client.get_registered_model(self.name(target))
        if found.tags.get("warehouse") != self._warehouse_id:
            raise UserError(
                f'The model "{self.name(target)}" in MLflow belongs to another warehouse.\n'
                "Give this site its own name under [tracking]."
            )
        return found

    def champion(self, target: Target) -> Version | None:
        registered = self._registered(target)
        if registered is None or CHAMPION not in registered.aliases:
            return None
        with self.store.errors_explained():
            return _version(target, self._client.get_model_version(registered.name, registered.aliases[CHAMPION]))

    def is_champion(self, version: Version) -> bool:
        champion = self.champion(version.target)
        return champion is not None and champion.number == version.number

    def versions(self, target: Target) -> list[Version]:
        """Return all versions of the target's model, oldest first."""
        with self.store.errors_explained():
            found = self._client.search_model_versions(f"name = '{self.name(target)}'")
        return sorted((_version(target, version) for version in found), key=lambda version: version.number)

    def history(self, target: Target) -> list[Decision]:
        """Return the target's promotions and rollbacks, oldest first."""
        tags = registered.tags if (registered := self._registered(target)) else {}
        return [Decision.model_validate_json(tags[key]) for key in sorted(tags) if key.startswith(_HISTORY)]

    def bundle(self, version: Version) -> Bundle:
        """Download and return the version's model files."""
        with TemporaryDirectory() as folder, self.store.errors_explained():
            place = self._client.get_model_version_download_uri(self.name(version.target), str(version.number))
            return Bundle.read(
                Path(download_artifacts(f"{place}/{BUNDLE_FOLDER}", dst_path=folder, tracking_uri=self.store.uri))
            )

    def file(self, version: Version, name: str) -> str:
        """Return the text of a file that was logged with the version's run."""
        with TemporaryDirectory() as folder, self.store.errors_explained():
            path = download_artifacts(
                run_id=version.run_id, artifact_path=name, dst_path=folder, tracking_uri=self.store.uri
            )
            return Path(path).read_text(encoding="utf-8")

    def register(self, target: Target, bundle: Bundle, logged: TrackedRun, describe: Callable[[str], str]) -> Version:
        """Log the run, and return `bundle` as a new version. `describe` turns the artifacts' URL into a description."""
        name, is_new = self.name(target), self._registered(target) is None
        run = self.store.log(logged, with_onnx(bundle))
        description = describe(f"#/experiments/{run.experiment_id}/runs/{run.run_id}/artifacts")
        with self.store.errors_explained():
            if is_new:
                self._client.create_registered_model(name, {"warehouse": self._warehouse_id})
            source = f"{run.artifact_uri}/model"
            return _version(
                target,
                self._client.create_model_version(name, source, run.run_id, logged.tags, description=description),
            )

    def promote(self, version: Version, by: str, why: str) -> None:
        """Make `version` the champion, and record who decided it and why."""
        self._move_champion(version, "promoted", by, why)

    def roll_back(self, to: Version, by: str, why: str) -> None:
        """Make `to` the champion again, and record who rolled back and why."""
        self._move_champion(to, "rolled_back", by, why)

    def _move_champion(self, version: Version, action: Literal["promoted", "rolled_back"], by: str, why: str) -> None:
        if version.gate == LEAKS:
            raise UserError(
                f"Version {version.number} cannot be promoted. {version.tags['gate_reasons']}\n"
                "Remove that from the model's inputs, or list it as fair under [gate], and train again."
            )
        name, before = self.name(version.target), self.champion(version.target)
        instant = datetime.now(UTC)
        now = instant.replace(microsecond=0)
        decision = Decision(
            action=action, before=before.number if before else None, after=version.number, by=by, at=now, why=why
        )
        marked = before if action == "rolled_back" and before else version
        with self.store.errors_explained():
            # The counter orders decisions whatever the clocks say. The rest keeps concurrent decisions' keys distinct.
            count = len(self.history(version.target))
            key = f"{_HISTORY}{count + 1:05}.{instant:%Y%m%dT%H%M%S%f}.{secrets.token_hex(4)}"
            self._client.set_registered_model_tag(name, key, decision.model_dump_json())
            for suffix, value in (("by", by), ("at", now.isoformat()), ("why", why)):
                self._client.set_model_version_tag(name, str(marked.number), f"{action}_{suffix}", value)
            # Of two concurrent decisions, the later one in the history wins, whichever of them moves the alias last.
            moved_to = None
            while (latest := self.history(version.target)[-1].after) != moved_to:
                self._client.set_registered_model_alias(name, CHAMPION, str(latest))
                moved_to = latest


def _version(target: Target, version: ModelVersion) -> Version:
    return Version(target, int(version.version), dict(version.tags), version.run_id or "")
