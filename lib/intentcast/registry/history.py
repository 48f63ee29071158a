"""A model's promotions and rollbacks. MLflow keeps no history of aliases, so each decision is logged as a run.

Creating a run is atomic and overwrites nothing, so decisions that are made at once are all kept.
"""

from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import Literal

from mlflow.entities import Run, ViewType
from mlflow.entities.model_registry import RegisteredModel
from pydantic import BaseModel

from intentcast.registry.store import Store, TrackedRun, all_pages, upsert

_EXPERIMENTS = "history_experiments"
"""The model's tag that lists the experiments with its decisions, so that they outlast a change of experiment."""

_TAGGED = "history."
"""The first release kept each decision in a tag of the model, with this prefix."""


class Decision(BaseModel):
    """One move of `@champion`."""

    action: Literal["promoted", "rolled_back"]
    before: int | None = None
    after: int
    by: str
    at: datetime
    why: str


@dataclass(frozen=True, order=True)
class _Entry:
    # The count of earlier decisions orders them whatever the clocks say. The rest settles a tie.
    position: int
    started: int
    run_id: str
    decision: Decision = field(compare=False)


class History:
    """The decisions about one registered model."""

    def __init__(self, store: Store, model: RegisteredModel, role: str) -> None:
        """`role` tells the model from the warehouse's others, whatever it is called."""
        self._store, self._name = store, model.name
        self._tagged = [
            Decision.model_validate_json(model.tags[key]) for key in sorted(model.tags) if key.startswith(_TAGGED)
        ]
        self._experiments = model.tags.get(_EXPERIMENTS, "").split()
        # This stays when the model is renamed. One that is deleted and registered again starts a new history.
        self._model_id = f"{model.tags['warehouse']}_{role}_{model.creation_timestamp}"
        self._own: set[str] = set()

    def decisions(self) -> list[Decision]:
        """Return the decisions as they are now, oldest first."""
        client = self._store.client
        search = partial(client.search_runs, self._experiments, f"tags.decision_on = '{self._model_id}'", ViewType.ALL)
        with self._store.errors_explained():
            found = {run.info.run_id: run for run in all_pages(search)} if self._experiments else {}
            # A search may lag behind a write.
            runs = [*found.values(), *map(client.get_run, self._own - found.keys())]
        return self._tagged + [entry.decision for entry in sorted(map(_entry, runs))]

    def add(self, decision: Decision) -> None:
        """Record a decision after all that are known."""
        with self._store.errors_explained():
            if (experiment := upsert(self._store.experiment_id)) not in self._experiments:
                self._experiments.append(experiment)
                listed = " ".join(self._experiments)
                upsert(self._store.client.set_registered_model_tag, self._name, _EXPERIMENTS, listed)
        tags = {key: str(value) for key, value in decision.model_dump(mode="json", exclude_none=True).items()}
        tags |= {"decision_on": self._model_id, "position": str(len(self.decisions()))}
        did = "promoted" if decision.action == "promoted" else "rolled back to"
        self._own.add(self._store.log(TrackedRun(f"{self._name} {did} version {decision.after}", tags)).run_id)


def _entry(run: Run) -> _Entry:
    tags = run.data.tags
    return _Entry(int(tags["position"]), run.info.start_time, run.info.run_id, Decision.model_validate(tags))
