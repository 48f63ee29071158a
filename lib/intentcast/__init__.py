"""Intentcast: from raw web logs to who is likely to buy, and whom to leave alone."""

import os

from intentcast.errors import TooLittleData, UserError
from intentcast.progress import Progress
from intentcast.project import Project

__all__ = ["Progress", "Project", "TooLittleData", "UserError"]

# MLflow and ONNX Runtime read these as they are imported. Setting them here covers the driver and every executor.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
os.environ.setdefault("MLFLOW_LOG_UV_FILES", "false")
