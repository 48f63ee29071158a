"""Opens a registered model as an MLflow pyfunc over raw examples. MLflow calls `_load_pyfunc`."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from intentcast.models.bundle import Bundle, Model, open_bundle
from intentcast.models.forecast import Forecast
from intentcast.schemas import FEATURES


@dataclass(frozen=True)
class _Pyfunc:
    model: Model
    forecast: Forecast

    def predict(self, examples: pd.DataFrame, params: None = None) -> np.ndarray:
        # MLflow passes only the columns in a version's signature, which may lack features that were added since.
        examples = examples.assign(**{name: None for name in FEATURES.names if name not in examples})
        probability = self.model.predict(pa.Table.from_pandas(examples, FEATURES, preserve_index=False))
        return 1 - probability if self.forecast.is_complement else probability


def _load_pyfunc(path: str) -> _Pyfunc:
    bundle = Bundle.read(Path(path))
    return _Pyfunc(open_bundle(bundle), Forecast.in_bundle(bundle))
