"""Opens a registered model as an MLflow pyfunc over raw examples. MLflow calls `_load_pyfunc`."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from intentcast.models.bundle import Bundle, Model, open_bundle
from intentcast.schemas import FEATURES


@dataclass(frozen=True)
class _Pyfunc:
    model: Model

    def predict(self, examples: pd.DataFrame, params: None = None) -> np.ndarray:
        # MLflow passes only the columns in a version's signature, which may lack features that were added since.
        examples = examples.reindex(columns=FEATURES.names)
        return self.model.predict(pa.Table.from_pandas(examples, FEATURES, preserve_index=False))


def _load_pyfunc(path: str) -> _Pyfunc:
    return _Pyfunc(open_bundle(Bundle.read(Path(path))))
