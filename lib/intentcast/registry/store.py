"""The MLflow store, and the runs logged to it."""

import errno
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

from mlflow import MlflowClient
from mlflow.artifacts import download_artifacts, list_artifacts
from mlflow.entities import LifecycleStage, Metric, Param, RunInfo
from mlflow.exceptions import MlflowException
from mlflow.store.entities import PagedList
from sqlalchemy.exc import SQLAlchemyError

from intentcast.config import tracking
from intentcast.config.tracking import Tracking
from intentcast.errors import UserError
from intentcast.locations import AnyPath, in_time, is_remote, uri_of
from intentcast.models.bundle import Bundle
from intentcast.registry.local_store import ARTIFACTS, DATABASE, copy_database, local_uri, open_local_store
from intentcast.registry.pyfunc import save_pyfunc
from intentcast.registry.tags import LONGEST_RUN_TAG, shortened
from intentcast.registry.timeouts import default_variables, short_timeouts, try_database, try_databricks

Item = TypeVar("Item")

_PAGE_SIZE = 1000
# MLflow knows each store by only one of its schemes.
_SCHEMES = {"s3a": "s3", "gcs": "gs", "abfs": "abfss", "az": "abfss"}
# MLflow passes on the errors of the drivers with which it uploads. They are optional, and so are not imported.
_CLOUD_DRIVERS = ("boto3", "botocore", "azure", "google")
_EXPECTED_ERRORS = (MlflowException, SQLAlchemyError, sqlite3.Error, ImportError, OSError)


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


def all_pages(search: Callable[..., PagedList[Item]]) -> Iterator[Item]:
    """Yield every result of one of MLflow's searches, which gives them a page at a time."""
    yield from (page := search(max_results=_PAGE_SIZE))
    while page.token:
        yield from (page := search(max_results=_PAGE_SIZE, page_token=page.token))


def upsert(write: Callable[..., Item], *arguments: str) -> Item:
    """Make a write that creates or replaces. MLflow fails the later of two that create at once, so that is repeated."""
    try:
        return write(*arguments)
    except MlflowException as error:
        if error.error_code not in ("BAD_REQUEST", "RESOURCE_ALREADY_EXISTS"):
            raise
    return write(*arguments)


class Store:
    """A connection to MLflow: the database inside the warehouse, or the configured URIs."""

    def __init__(self, settings: Tracking, root: AnyPath, only_reading: bool = False, on_a_copy: bool = False) -> None:
        """Connect. With `only_reading`, the warehouse at `root` may be read-only.

        With `on_a_copy`, its database is left as it is even if it needs migrating or has moved.
        """
        tracking.check_tracking(settings, root)
        self.settings, self._is_local = settings, tracking.is_local(settings)
        self.uri, self.registry_uri = tracking.tracking_uri(settings), tracking.registry_uri(settings)
        # A server has its own place for artifacts. A bare database would put them in the current folder.
        self._artifacts = None if self.uri.startswith(("http", "databricks")) else _artifact_uri(root / ARTIFACTS)
        with self.errors_explained():
            if self._is_local and on_a_copy:
                self._open_copy(Path(str(root)))
            elif self._is_local:
                self._open_local(Path(str(root)), only_reading)
            for uri in {self.uri, self.registry_uri}:
                try_database(uri)
            self.client = MlflowClient(self.uri, self.registry_uri)
            if tracking.is_databricks(settings):
                try_databricks(self.client, tracking.experiment_name(settings))

    def _open_local(self, root: Path, only_reading: bool) -> None:
        self.uri = self.registry_uri = local_uri(root)
        try:
            open_local_store(root, root / ARTIFACTS)
        except (OSError, sqlite3.OperationalError):
            if not only_reading:
                raise
            # The database needs migrating or has moved, but cannot be written to, so a temporary copy is used.
            self._open_copy(root)

    def _open_copy(self, root: Path) -> None:
        self._scratch = TemporaryDirectory()
        folder = Path(self._scratch.name)
        if (root / DATABASE).exists():
            copy_database(root / DATABASE, folder / DATABASE)
        open_local_store(folder, root / ARTIFACTS)
        self.uri = self.registry_uri = local_uri(folder)

    def log(self, logged: TrackedRun, model: Bundle | None = None, parent: str | None = None) -> RunInfo:
        """Log a run with its children and any model, and return its `RunInfo`."""
        client, now = self.client, int(time.time() * 1000)
        with self.errors_explained():
            tags = shortened(logged.tags, LONGEST_RUN_TAG) | ({"mlflow.parentRunId": parent} if parent else {})
            run = client.create_run(self.experiment_id(), run_name=logged.name, tags=tags).info
            metrics = [Metric(key, value, now, 0) for key, value in logged.metrics.items()]
            for key, curve in logged.curves.items():
                metrics += [Metric(key, value, now, step) for step, value in enumerate(curve, 1)]
            client.log_batch(run.run_id, metrics, [Param(key, str(value)) for key, value in logged.settings.items()])
        if model or logged.files:
            self._upload(run, model, logged)
        for child in logged.children:
            self.log(child, parent=run.run_id)
        with self.errors_explained():
            client.set_terminated(run.run_id)
        return run

    def _upload(self, run: RunInfo, model: Bundle | None, logged: TrackedRun) -> None:
        with TemporaryDirectory() as folder:
            if model:
                save_pyfunc(model, Path(folder, "model"), logged.tags)
            for file, content in logged.files.items():
                Path(folder, file).write_text(content, encoding="utf-8")
            with self.errors_explained(largest_file=max(path.stat().st_size for path in Path(folder).rglob("*"))):
                self._check_files_answer()
                self.client.log_artifacts(run.run_id, folder)

    def artifacts_url(self, run: RunInfo) -> str:
        """Return the link to a run's files, for another page of the same MLflow."""
        start = "/ml" if tracking.is_databricks(self.settings) else "#"
        return f"{start}/experiments/{run.experiment_id}/runs/{run.run_id}/artifacts"

    @contextmanager
    def downloaded(self, name: str, number: int, path: str) -> Iterator[Path]:
        """Yield a temporary copy of a file or a folder of a registered model's version."""
        is_unity_catalog = tracking.is_unity_catalog(self.settings)
        # Unity Catalog's downloader makes a client of its own, which would create mlflow.db in the current folder.
        own_client = default_variables({"MLFLOW_TRACKING_URI": self.uri} if is_unity_catalog else {})
        with TemporaryDirectory() as folder, self.errors_explained(), own_client:
            # Only a models:/ URI gets Unity Catalog's credentials. With any other registry, it ignores `registry_uri`.
            if is_unity_catalog:
                place = f"models:/{name}/{number}"
            else:
                place = self.client.get_model_version_download_uri(name, str(number))
            uris = {"tracking_uri": self.uri, "registry_uri": self.registry_uri}
            self._check_files_answer()
            yield Path(download_artifacts(f"{place}/{path}", dst_path=folder, **uris))

    def logged_text(self, run_id: str, name: str) -> str:
        """Return the text of a file that was logged with a run."""
        with TemporaryDirectory() as folder, self.errors_explained():
            self._check_files_answer()
            file = download_artifacts(run_id=run_id, artifact_path=name, dst_path=folder, tracking_uri=self.uri)
            return Path(file).read_text(encoding="utf-8")

    def _check_files_answer(self) -> None:
        """Make a small request before a transfer, which may take any time. MLflow's timeouts do not reach a bucket."""
        if self._artifacts and is_remote(self._artifacts):
            in_time(self._artifacts, lambda: list_artifacts(self._artifacts, tracking_uri=self.uri))

    def experiment_id(self) -> str:
        """Return the id of the site's experiment, which is created or restored if need be."""
        name = tracking.experiment_name(self.settings)
        found = self.client.get_experiment_by_name(name)
        if found is None:
            # Without this tag, the MLflow UI treats the experiment as a generative AI one.
            kind = {"mlflow.experimentKind": "custom_model_development"}
            return self.client.create_experiment(name, self._artifacts, kind)
        # A deleted experiment keeps its name and takes no runs. It also holds the files of every version.
        if found.lifecycle_stage == LifecycleStage.DELETED:
            self.client.restore_experiment(found.experiment_id)
        return found.experiment_id

    @contextmanager
    def errors_explained(self, largest_file: int = 0) -> Iterator[None]:
        """Apply short timeouts to the MLflow calls inside, and convert their errors into a `UserError`."""
        try:
            with short_timeouts(largest_file), default_variables({"MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true"}):
                yield
        except Exception as error:
            if not (isinstance(error, _EXPECTED_ERRORS) or _is_from_a_cloud(error)):
                raise
            # A full disk is not an MLflow error, and is reported elsewhere.
            if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise
            raise UserError(self._error_message(error)) from error

    def _error_message(self, error: Exception) -> str:
        text = " ".join(str(error).split())
        where = "MLflow at " + " and ".join(dict.fromkeys((self.uri, self.registry_uri)))
        said, code = f"{where} says: {text[:300]}", getattr(error, "error_code", None)
        if _is_from_a_cloud(error):
            return f"{said}\nCheck that this account may write to the bucket that holds MLflow's files."
        if code in ("CATALOG_DOES_NOT_EXIST", "SCHEMA_DOES_NOT_EXIST"):
            return f"{said}\nCreate it, or change name under [tracking]."
        if code in ("PERMISSION_DENIED", "UNAUTHENTICATED"):
            return f"{said}\nCheck this account's credentials, and its rights on the experiment and the models."
        if "out-of-date database schema" in text:
            return f"{said}\nBack the database up, and run `mlflow db upgrade` on it."
        if "No such artifact" in text or code == "RESOURCE_DOES_NOT_EXIST":
            return f"{said}\nIt may have been deleted. Restore it from a backup, or run `intentcast train`."
        if "disk is full" in text:
            return f"{said}\nMake room on its disk."
        if self._is_local and ("not a database" in text or "malformed" in text):
            return f"{said}\nRestore {DATABASE} from a backup."
        if self._is_local:
            return f"{said}\nCheck that this account may write to the warehouse, and that no other program locks it."
        if "timed out" in text.lower() or "timeout" in text:
            said = f"{where} does not answer. If it is only slow, raise MLFLOW_HTTP_REQUEST_TIMEOUT."
        elif "Connection refused" in text:
            said = f"{where} refuses the connection."
        return f"{said}\nCheck that it is running, and MLFLOW_TRACKING_URI or uri under [tracking]."


def _artifact_uri(folder: AnyPath) -> str:
    if isinstance(folder, Path):
        return folder.as_uri()
    scheme, _, rest = uri_of(folder).partition("://")
    return f"{_SCHEMES.get(scheme, scheme)}://{rest}"


def _is_from_a_cloud(error: Exception) -> bool:
    return type(error).__module__.partition(".")[0] in _CLOUD_DRIVERS
