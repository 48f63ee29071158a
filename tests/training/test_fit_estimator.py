import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy.special import expit

from intentcast.errors import UserError
from intentcast.models.blocks import pack
from intentcast.models.encoding import Encoding
from intentcast.models.user_code.estimator import ESTIMATOR_INPUTS
from intentcast.training.fit import fit
from intentcast.training.prepared import TRAIN, VALIDATION, Prepared
from tests.models.user_code.sites import recipe_in, write

MODELS = """
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

def pipeline():
    return make_pipeline(StandardScaler(), make_pipeline(LogisticRegression()))

class Unweighted(LogisticRegression):
    def fit(self, X, y):
        return super().fit(X, y)

def parallel_search():
    return GridSearchCV(Unweighted(), {"C": [1, 10]}, cv=2, n_jobs=2)

class WideMargins(LinearSVC):
    def decision_function(self, X):
        return 1000 * super().decision_function(X)
"""
ACTIVE, IDLE = 0.3, 0.02


def inputs_of(is_idle):
    return {name: np.float32(is_idle[:, None] * (name == "numbers")) for name in ESTIMATOR_INPUTS}


def fitted(folder, model, **training):
    """Fit on active and idle people. As in the stored examples, one idle non-buyer stands for ten."""
    write(folder, {"mine.py": MODELS})
    recipe, random = recipe_in(folder, model=model, **training), np.random.default_rng(0)
    for part in (TRAIN, VALIDATION):
        batches = []
        for _ in range(20):
            is_idle = random.random(5000) < 0.8
            label = random.random(5000) < np.where(is_idle, IDLE, ACTIVE)
            weight = np.where(is_idle & ~label, 10, 1)
            kept = random.random(5000) < 1 / weight
            batch = inputs_of(is_idle) | {"label": label, "weight": weight, "half": np.arange(5000) % 2}
            batches.append({name: np.float32(array[kept]) for name, array in batch.items()})
        (folder / part).mkdir()
        pq.write_table(pa.Table.from_batches([pack(batches)]), folder / part / "blocks.parquet")
    encoding = Encoding(inputs=list(ESTIMATOR_INPUTS), user_code=recipe.code)
    Prepared(recipe=recipe, encoding=encoding, base_rate=0.076, enrichment=1, mean_steps=1).save(folder)
    return fit(folder).model


@pytest.mark.parametrize(
    "model", ["sklearn.linear_model:LogisticRegression", "mine:pipeline", "mine:Unweighted", "mine:parallel_search"]
)
def test_the_weights_count_whether_or_not_the_estimator_takes_them(tmp_path, model):
    before_calibration = expit(fitted(tmp_path, model).logits(inputs_of(np.array([False, True]))))

    assert before_calibration == pytest.approx([ACTIVE, IDLE], rel=0.1)


def test_margins_of_any_size_are_calibrated_into_probabilities(tmp_path):
    model = fitted(tmp_path, "mine:WideMargins")

    logits = model.calibration.apply(model.logits(inputs_of(np.array([False, True]))))

    assert expit(logits) == pytest.approx([ACTIVE, IDLE], rel=0.1)


def test_an_estimator_gets_its_parameters_and_the_recipes_seed(tmp_path):
    model = fitted(tmp_path, "sklearn.linear_model:LogisticRegression", parameters={"C": np.inf}, seed=7)

    assert (model.members[0].fitted.C, model.members[0].fitted.random_state) == (np.inf, 7)


def test_a_fit_that_fails_names_the_estimator_and_the_cause(tmp_path):
    with pytest.raises(UserError, match=r"Fitting \"mine:Unweighted\" failed at line \d+ .*'C' parameter"):
        fitted(tmp_path, "mine:Unweighted", parameters={"C": -1})
