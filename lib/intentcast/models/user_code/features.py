"""Calls the function that `extra_features` names, and encodes the columns that it adds."""

from collections.abc import Mapping
from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from intentcast.config.recipe import UserCode
from intentcast.errors import UserError, listing
from intentcast.models.inputs.raw import Examples, Scaling
from intentcast.models.user_code.importer import load, user_errors
from intentcast.schemas import FEATURES

_NUMERIC = {"floating", "integer", "mixed-integer-float", "decimal", "boolean", "empty"}


def returned_frame(function: str, code: UserCode, examples: Examples) -> pd.DataFrame:
    """Call `function` on the feature columns of `examples`, and return its result with one row for each example."""
    add_features = load(function, code)
    with user_errors(f'"{function}"', "Correct it. It must accept missing values, and pages that it has never seen."):
        result = add_features(examples.select(FEATURES.names).cast(FEATURES).to_pandas())
    if not isinstance(result, pd.DataFrame | Mapping):
        raise UserError(
            f'"{function}" returned a {type(result).__name__}.\nReturn a DataFrame, or a dict of columns by name.'
        )
    with user_errors(f'Reading the result of "{function}"', "Give each column one value for each row."):
        frame = pd.DataFrame(result if isinstance(result, pd.DataFrame) else dict(result)).rename(columns=str)
    if len(frame) != len(examples):
        raise UserError(
            f'"{function}" returned {len(frame):,} rows for {len(examples):,} examples.\n'
            "Return one row for each example, with NaN where a value is unknown."
        )
    if not frame.index.equals(pd.RangeIndex(len(examples))):
        raise UserError(f'"{function}" changed the order or the index of the rows.\nKeep both as they are given.')
    if frame.columns.has_duplicates:
        repeated = listing(frame.columns[frame.columns.duplicated()].unique())
        raise UserError(f'"{function}" returned several columns called {repeated}.\nGive each its own name.')
    return frame


def new_columns(function: str, frame: pd.DataFrame) -> dict[str, np.ndarray]:
    """Return the columns of a `returned_frame` that are not built-in features, as floats with NaN for missing."""
    columns = {}
    for name in frame.columns.difference(FEATURES.names, sort=False):
        if (kind := pd.api.types.infer_dtype(frame[name])) not in _NUMERIC:
            raise UserError(
                f'The column "{name}" of "{function}" holds {kind} values.\n'
                "Return numbers or booleans. For a category, return one boolean column for each value."
            )
        columns[name] = frame[name].to_numpy(np.float64, na_value=np.nan)
    return columns


class ExtraFeatures(BaseModel):
    """The user's function, the names of its columns, and their scaling in the training examples."""

    function: str
    names: list[str]
    scaling: Scaling

    @classmethod
    def learn(cls, function: str, columns: Mapping[str, np.ndarray]) -> Self:
        """Return the encoding of these columns. Missing values count in neither the mean nor the deviation."""
        known = pd.DataFrame({name: _signed_log(values) for name, values in columns.items()})
        deviations = known.std(ddof=0).where(known.nunique() > 1, 1.0)
        scaling = Scaling(means=known.mean().fillna(0).tolist(), deviations=deviations.tolist())
        return cls(function=function, names=list(columns), scaling=scaling)

    def encode(self, examples: Examples, code: UserCode) -> np.ndarray:
        """Return `(examples, 2 * names)`: each standardised value, or 0 if it is missing, and then whether it is."""
        columns = new_columns(self.function, returned_frame(self.function, code, examples))
        if absent := [name for name in self.names if name not in columns]:
            raise UserError(
                f'"{self.function}" did not return {listing(absent)}, which it did in training.\n'
                "Return the same columns for every batch, and train again."
            )
        values = np.column_stack([columns[name] for name in self.names])
        # Training refuses infinities. One that first appears at night must not stop everyone's scores.
        is_missing = ~np.isfinite(values)
        return np.hstack([np.where(is_missing, 0, self.scaling.apply(_signed_log(values))), is_missing])


def _signed_log(values: np.ndarray) -> np.ndarray:
    """Return `sign(x) * ln(1 + |x|)`, which shortens both tails and keeps the order."""
    return np.sign(values) * np.log1p(np.abs(values))
