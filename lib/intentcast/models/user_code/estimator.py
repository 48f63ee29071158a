"""A scikit-learn style estimator as a member of a `Predictor`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import cloudpickle
import numpy as np
from joblib import parallel_config
from scipy.special import logit

from intentcast.config.recipe import Recipe, UserCode
from intentcast.errors import UserError
from intentcast.models.encoding import Arrays
from intentcast.models.user_code.importer import install, load, user_errors

ESTIMATOR_INPUTS = ("numbers", "traits", "customer", "recent")
# A forest gives probabilities of exactly 0 and 1, whose logits are infinite.
_LEAST_PROBABILITY = 1e-6


def new_estimator(recipe: Recipe, code: UserCode) -> Any:
    """Return the unfitted estimator that `recipe.model` names. Any `random_state` left unset gets the recipe's seed."""
    make = load(recipe.model, code)
    with user_errors(f'Calling "{recipe.model}"', "Check it, and its arguments under [training.parameters]."):
        estimator = make(**recipe.model_dump()["parameters"])
    can_score = hasattr(estimator, "predict_proba") or hasattr(estimator, "decision_function")
    if isinstance(estimator, type) or not hasattr(estimator, "fit") or not can_score:
        raise UserError(
            f'"{recipe.model}" gave a {type(estimator).__name__} object, which is not a classifier.\n'
            "It needs fit(X, y), and predict_proba(X) or decision_function(X)."
        )
    if hasattr(estimator, "get_params") and hasattr(estimator, "set_params"):
        unset = [key for key, value in estimator.get_params().items() if value is None]
        estimator.set_params(**{key: recipe.seed for key in unset if key.rpartition("__")[2] == "random_state"})
    return estimator


@contextmanager
def calling_estimator(action: str, fix: str) -> Iterator[None]:
    """Report errors as `user_errors` does. `n_jobs` gets threads, since new processes lack the stored modules."""
    with user_errors(action, fix), parallel_config(backend="threading"):
        yield


@dataclass(frozen=True)
class Estimator:
    """A fitted estimator. Its logit is `scale * output + offset`."""

    reference: str
    fitted: Any
    scale: float = 1.0
    offset: float = 0.0

    @staticmethod
    def columns(inputs: Arrays) -> np.ndarray:
        """Return the estimator's `X`. The raw counts and seconds of `recent` would swamp a linear model."""
        parts = [np.log1p(inputs[name]) if name == "recent" else inputs[name] for name in ESTIMATOR_INPUTS]
        return np.hstack(parts, dtype=np.float32)

    def outputs(self, columns: np.ndarray) -> np.ndarray:
        """Return the logit of `predict_proba` for each row of `X`, or else the value of `decision_function`."""
        with calling_estimator(f'Scoring with "{self.reference}"', "It must score any array that is shaped like X."):
            if hasattr(self.fitted, "predict_proba"):
                probabilities = np.asarray(self.fitted.predict_proba(columns), np.float64).reshape(len(columns), -1)
                outputs = logit(probabilities[:, -1].clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY))
            else:
                outputs = np.asarray(self.fitted.decision_function(columns), np.float64).reshape(len(columns))
        if not np.isfinite(outputs).all():
            raise UserError(f'"{self.reference}" gave scores that are not finite.\nCheck that its fit converges.')
        return outputs

    def logits(self, inputs: Arrays) -> np.ndarray:
        """Return the logit for each example of one encoded batch, before calibration."""
        return self.scale * self.outputs(self.columns(inputs)) + self.offset

    def save(self, stem: Path) -> None:
        # Unlike pickle, cloudpickle takes the lambdas and local classes that a factory may put in a pipeline.
        with user_errors(f'Pickling "{self.reference}"', "Keep no open file, lock or connection in the estimator."):
            content = cloudpickle.dumps(vars(self))
        stem.with_suffix(".pickle").write_bytes(content)

    @classmethod
    def load(cls, path: Path, code: UserCode) -> Self:
        """Return the estimator that `save` pickled at `path`. Its classes may be defined in `code`."""
        install(code)
        with user_errors("Opening the model's estimator", "Install the versions in the model's requirements.txt."):
            return cls(**cloudpickle.loads(path.read_bytes()))
