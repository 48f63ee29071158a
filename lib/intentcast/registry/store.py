"""The MLflow store, and the runs logged to it."""

import errno
import os
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import LifecycleStage, Metric, Param, RunInfo
from mlflow.exceptions import MlflowException
from sqlalchemy.exc import SQLAlchemyError

from intentcast.config.site import Tracking
from intentcast.errors import UserError
from intentcast.models.bundle import Bundle
from intentcast.registry.local_store import ARTIFACTS, DATABASE, copy_database, local_uri, open_local_store
from intentcast.registry.pyfunc import save_pyfunc
from intentcast.registry.timeouts import short_timeouts, try_database

LOCAL = "local"


@dataclass
class TrackedRun:
    """What one MLflow run holds."""

    name: str
    tags: dict[str, str] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)
    curves: dict[str, list[float]] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)
    children: Sequence["TrackedRun"] = ()


def _uri(settings: Tracking) -> str:
    return settings.uri or os.environ.get("MLFLOW_TRACKING_URI") or LOCAL


def is_local(settings: Tracking) -> bool:
    """Return whether the site uses the MLflow database inside its warehouse."""
    return _uri(settings) == LOCAL


class Store:
    """A connection to MLflow: the database inside the warehouse, or the configured URI."""

    def __init__(self, settings: Tracking, root: Path, only_reading: bool = False) -> None:
        """Connect. With `only_reading`, the warehouse at `root` may be read-only."""
        self.name, self._is_local = settings.name, is_local(settings)
        self.uri = local_uri(root) if self._is_local else _uri(settings)
        # A server has its own place for artifacts. A bare database would put them in the current folder.
        self._artifacts = None if self.uri.startswith(("http", "databricks")) else (root / ARTIFACTS).as_uri()
        with self.errors_explained():
            if self._is_local:
                self._open_local(root, only_reading)
            else:
                try_database(self.uri)
            self.client = MlflowClient(self.uri, self.uri)

    def _open_local(self, root: Path, only_reading: bool) -> None:
        try:
            open_local_store(root, root / ARTIFACTS)
        except (OSError, sqlite3.OperationalError):
            if not only_reading:
                raise
            # The database needs migrating or has moved, but cannot be written to, so a temporary copy is used.
            self._scratch = TemporaryDirectory()
            folder = Path(self._scratch.name)
            if (root / DATABASE).exists():
                copy_database(root / DATABASE, folder / DATABASE)
            open_local_store(folder, root / ARTIFACTS)
            self.uri = local_uri(folder)

    def log(self, logged: TrackedRun, model: Bundle | None = None, parent: str | None = None) -> RunInfo:
        """Log a run with its children and any model, and return its `RunInfo`."""
        client, now = self.client, int(time.time() * 1000)
        with self.errors_explained():
            tags = logged.tags | ({"mlflow.parentRunId": parent} if parent else {})
            run = client.create_run(self._experiment(), run_name=logged.name, tags=tags).info
            metrics = [Metric(key, value, now, 0) for key, value in logged.metrics.items()]
            for key, curve in logged.curves.items():
                metrics += [Metric(key, value, now, step) for step, value in enumerate(curve, 1)]
            client.log_batch(run.run_id, metrics, [Param(key, str(value)) for key, value in logged.settings.items()])
        if model or logged.files:
            self._upload(run, model, logged.files)
        for child in logged.children:
            self.log(child, parent=run.run_id)
        with self.errors_explained():
            client.set_terminated(run.run_id)
        return run

    def _upload(self, run: RunInfo, model: Bundle | None, files: dict[str, str]) -> None:
        with TemporaryDirectory() as folder:
            if model:
                save_pyfunc(model, Path(folder, "model"))
            for file, content in files.items():
                Path(folder, file).write_text(content, encoding="utf-8")
            with self.errors_explained(largest_file=max(path.stat().st_size for path in Path(folder).rglob("*"))):
                self.client.log_artifacts(run.run_id, folder)

    def _experiment(self) -> str:
        found = self.client.get_experiment_by_name(self.name)
        if found is None:
            # Without this tag, the MLflow UI treats the experiment as a generative AI one.
            kind = {"mlflow.experimentKind": "custom_model_development"}
            return self.client.create_experiment(self.name, self._artifacts, kind)
        # A deleted experiment keeps its name and takes no runs. It also holds the files of every version.
        if found.lifecycle_stage == LifecycleStage.DELETED:
            self.client.restore_experiment(found.experiment_id)
        return found.experiment_id

    @contextmanager
    def errors_explained(self, largest_file: int = 0) -> Iterator[None]:
        """Apply short timeouts to the MLflow calls inside, and convert their errors into a `UserError`."""
        try:
            with short_timeouts(largest_file):
                yield
        except (MlflowException, SQLAlchemyError, sqlite3.Error, ImportError, OSError) as error:
            # A full disk is not an MLflow error, and is reported elsewhere.
            if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise
            raise UserError(self._error_message(error)) from error

    def _error_message(self, error: Exception) -> str:
        text = " ".join(str(error).split())
        said = f"MLflow at {self.uri} says: {text[:300]}"
        if "out-of-date database schema" in text:
            return f"{said}\nBack the database up, and run `mlflow db upgrade` on it."
        if "No such artifact" in text or getattr(error, "error_code", None) == "RESOURCE_DOES_NOT_EXIST":
            return f"{said}\nIt may have been deleted. Restore it from a backup, or run `intentcast train`."
        if "disk is full" in text:
            return f"{said}\nMake room on its disk."
        if self._is_local and ("not a database" in text or "malformed" in text):
            return f"{said}\nRestore {DATABASE} from a backup."
        if self._is_local:
            return f"{said}\nCheck that this account may write to the warehouse, and that no other program locks it."
        if "timed out" in text or "timeout" in text:
            said = f"MLflow at {self.uri} does not answer. If it is only slow, raise MLFLOW_HTTP_REQUEST_TIMEOUT."
        elif "Connection refused" in text:
            said = f"MLflow at {self.uri} refuses the connection."
        return f"{said}\nCheck that it is running, and MLFLOW_TRACKING_URI or uri under [tracking]."
