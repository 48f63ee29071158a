"""A site's models in the MLflow registry: one registered model for each target, with `@champion` serving."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import partial
from typing import Literal

from mlflow.entities.model_registry import ModelVersion, RegisteredModel
from mlflow.entities.model_registry.model_version_search import ModelVersionSearch
from mlflow.exceptions import MlflowException

from intentcast.config.tracking import is_unity_catalog, model_name
from intentcast.errors import UserError
from intentcast.models.bundle import Bundle, with_onnx
from intentcast.registry.history import Decision, History
from intentcast.registry.pyfunc import BUNDLE_FOLDER, MODEL_FILE, saved_tags
from intentcast.registry.store import Store, TrackedRun, all_pages, upsert
from intentcast.registry.tags import LONGEST_UNITY_CATALOG_TAG, LONGEST_VERSION_TAG, WholeTags, shortened
from intentcast.schemas import Target

CHAMPION = "champion"
PASSED, REFUSED, LEAKS, EXEMPT = "passed", "refused", "leaks", "exempt"
"""The values of a version's `gate` tag. The rule is exempt."""

CARD, COMPARISON = "model_card.html", "comparison.json"
"""The names of files in the MLflow run of every version except the rule's."""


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
        return not {"model", "gate", "question"} <= set(self.tags)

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


class Registry:
    """One outcome's registered models: their versions, champions and promotion history."""

    def __init__(self, store: Store, warehouse_id: str, outcome: str = "") -> None:
        self.store, self._client, self._warehouse_id, self._outcome = store, store.client, warehouse_id, outcome
        self._longest_tag = LONGEST_UNITY_CATALOG_TAG if is_unity_catalog(store.settings) else LONGEST_VERSION_TAG

    @property
    def option(self) -> str:
        """The `--outcome` option for a suggested command. It is empty for the main outcome."""
        return self._outcome and f" --outcome {self._outcome}"

    def name(self, target: Target) -> str:
        """Return the name of the target's registered model in MLflow."""
        return model_name(self.store.settings, self._outcome, target)

    def _registered(self, target: Target) -> RegisteredModel | None:
        with self.store.errors_explained():
            try:
                found = self._client.get_registered_model(self.name(target))
            except MlflowException as error:
                # A server that grants nothing by default also denies access to a model that is not there yet.
                is_hidden = error.error_code == "PERMISSION_DENIED" and not self._search(target)
                if error.error_code == "RESOURCE_DOES_NOT_EXIST" or is_hidden:
                    return None
                raise
        if found.tags.get("warehouse") != self._warehouse_id:
            raise UserError(
                f'The model "{self.name(target)}" in MLflow belongs to another warehouse.\n'
                "Give this site its own name under [tracking]."
            )
        return found

    def _search(self, target: Target) -> list[ModelVersion]:
        return list(all_pages(partial(self._client.search_model_versions, f"name = '{self.name(target)}'")))

    def champion(self, target: Target) -> Version | None:
        registered = self._registered(target)
        if registered is None or CHAMPION not in registered.aliases:
            return None
        with self.store.errors_explained():
            return self._version(target, self._client.get_model_version(registered.name, registered.aliases[CHAMPION]))

    def is_champion(self, version: Version) -> bool:
        champion = self.champion(version.target)
        return champion is not None and champion.number == version.number

    def versions(self, target: Target) -> list[Version]:
        """Return all versions of the target's model, oldest first, except any whose upload was interrupted."""
        if self._registered(target) is None:
            return []
        with self.store.errors_explained():
            found = [
                # Unity Catalog's search leaves out the tags.
                self._client.get_model_version(one.name, one.version) if isinstance(one, ModelVersionSearch) else one
                for one in self._search(target)
            ]
        ready = [self._version(target, one) for one in found if one.status == "READY"]
        return sorted(ready, key=lambda version: version.number)

    def history(self, target: Target) -> list[Decision]:
        """Return the target's promotions and rollbacks, oldest first."""
        return self._history(target, registered).decisions() if (registered := self._registered(target)) else []

    def bundle(self, version: Version) -> Bundle:
        """Download and return the version's model files."""
        with self.store.downloaded(self.name(version.target), version.number, BUNDLE_FOLDER) as folder:
            return Bundle.read(folder)

    def file(self, version: Version, name: str) -> str:
        """Return the text of a file that was logged with the version's run."""
        return self.store.logged_text(version.run_id, name)

    def register(self, target: Target, bundle: Bundle, logged: TrackedRun, describe: Callable[[str], str]) -> Version:
        """Log the run, and return `bundle` as a new version. `describe` turns the artifacts' URL into a description."""
        name, is_new = self.name(target), self._registered(target) is None
        run = self.store.log(logged, with_onnx(bundle))
        description = describe(self.store.artifacts_url(run))
        with self.store.errors_explained():
            if is_new:
                self._client.create_registered_model(name, {"warehouse": self._warehouse_id})
            source, tags = f"{run.artifact_uri}/model", shortened(logged.tags, self._longest_tag)
            created = self._client.create_model_version(name, source, run.run_id, tags, description=description)
            # Unity Catalog's answer need not repeat the tags.
            return self._version(target, self._client.get_model_version(name, created.version))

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
        now = datetime.now(UTC).replace(microsecond=0)
        decision = Decision(
            action=action, before=before.number if before else None, after=version.number, by=by, at=now, why=why
        )
        marked = before if action == "rolled_back" and before else version
        marks = {f"{action}_by": by, f"{action}_at": now.isoformat(), f"{action}_why": why}
        with self.store.errors_explained():
            history = self._history(version.target, self._client.get_registered_model(name))
            history.add(decision)
            for key, value in shortened(marks, self._longest_tag).items():
                upsert(self._client.set_model_version_tag, name, str(marked.number), key, value)
            # Of two concurrent decisions, the later one in the history wins, whichever of them moves the alias last.
            moved_to = None
            while (latest := history.decisions()[-1].after) != moved_to:
                upsert(self._client.set_registered_model_alias, name, CHAMPION, str(latest))
                moved_to = latest

    def _history(self, target: Target, registered: RegisteredModel) -> History:
        return History(self.store, registered, f"{self._outcome}_{target}")

    def _version(self, target: Target, version: ModelVersion) -> Version:
        def original_tags() -> dict[str, str]:
            with self.store.downloaded(version.name, int(version.version), MODEL_FILE) as file:
                return saved_tags(file)

        return Version(target, int(version.version), WholeTags(version.tags, original_tags), version.run_id or "")
