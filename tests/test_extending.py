"""A user's features and estimator, from the settings to the night's scores. The code is that of docs/extending.md."""

import re
import subprocess
import sys
import tomllib
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import tomli_w
from sklearn.metrics import roc_auc_score

from intentcast.models.bundle import Bundle
from intentcast.registry.pyfunc import save_pyfunc
from intentcast.schemas import FEATURES
from intentcast.scoring.score import score
from intentcast.training.fit import fit
from intentcast.training.fitted import fit_elsewhere
from intentcast.training.prepare import Pool, prepare
from tests.made_up import examples_where_order_matters
from tests.models.user_code.sites import recipe_adding, recipe_in
from tests.shop import intentcast, last_day

PAGE = (Path(__file__).parents[1] / "docs/extending.md").read_text()
MODULE = re.search(r"(?s)```python\n(.*?)```", PAGE)[1]
TRAINING = tomllib.loads(re.search(r"(?s)```toml\n(.*?)```", PAGE)[1])["training"]

SCORE_WITH_PYFUNC = """
import sys, mlflow, numpy, pandas
tracking, model, examples, scores = sys.argv[1:]
mlflow.set_tracking_uri(tracking)
numpy.save(scores, mlflow.pyfunc.load_model(model).predict(pandas.read_parquet(examples)))
"""


def pyfunc_scores(folder, model, examples, tracking=""):
    """Score in a new process, which has never imported the user's module."""
    examples[FEATURES.names].to_parquet(folder / "examples.parquet")
    arguments = [tracking, model, "examples.parquet", "scores.npy"]
    subprocess.run([sys.executable, "-c", SCORE_WITH_PYFUNC, *arguments], cwd=folder, check=True)
    return np.load(folder / "scores.npy")


def test_the_documented_code_is_fitted_elsewhere_and_scores_on_executors_and_as_a_pyfunc_once_deleted(spark, tmp_path):
    (tmp_path / "my_shop.py").write_text(MODULE)
    recipe, test = recipe_in(tmp_path, **TRAINING), examples_where_order_matters(1000, seed=1)
    (tmp_path / "my_shop.py").unlink()

    prepare(Pool(spark.createDataFrame(examples_where_order_matters(3000))), recipe, ["view"], tmp_path / "prepared")
    model = fit_elsewhere([sys.executable, "-m", "intentcast", "fit"], tmp_path / "prepared", print).model
    save_pyfunc(Bundle.of(model), tmp_path / "pyfunc")
    scored = score(spark.createDataFrame(test), {"mine": Bundle.of(model)}, ["clock"]).toPandas().sort_values("clock")

    assert roc_auc_score(test["label"], scored.mine) > 0.7
    np.testing.assert_allclose(pyfunc_scores(tmp_path, "pyfunc", test.to_pandas()), scored.mine, rtol=1e-4)
    assert "scikit-learn==" in (tmp_path / "pyfunc/requirements.txt").read_text()


def test_both_members_of_the_blend_learn_what_only_an_extra_feature_shows(spark, tmp_path):
    def examples(seed):
        """Buyers come on an odd second, which no built-in input shows."""
        rows = examples_where_order_matters(2000, seed)
        is_odd = rows["clock"].to_numpy() % 2 == 1
        label = np.random.default_rng(seed).random(len(rows)) < np.where(is_odd, 0.5, 0.02)
        return rows.set_column(rows.column_names.index("label"), "label", pa.array(label))

    recipe = recipe_adding(tmp_path, '{"x": -(rows.clock % 2)}', epochs=4, learning_rate=0.02, batch_size=32, units=4)
    prepare(Pool(spark.createDataFrame(examples(5))), recipe, ["view"], tmp_path / "prepared")
    blend, test = fit(tmp_path / "prepared").model, examples(6)

    for weights in ([1, 0], [0, 1]):
        assert roc_auc_score(test["label"], replace(blend, weights=weights).predict(test)) > 0.75


def configure(shop, **training):
    settings = tomllib.loads((shop / "site.toml").read_text())
    (shop / "site.toml").write_text(tomli_w.dumps(settings | {"training": settings["training"] | training}))


def run(shop, *arguments):
    """Run a command from outside the shop's folder, so that neither it nor its Spark workers can import from there."""
    done = intentcast(*arguments, "-c", shop / "site.toml", cwd=shop.parent)
    assert done.returncode == 0, done.stdout + done.stderr
    return " ".join((done.stdout + done.stderr).split())


@pytest.mark.slow
def test_the_users_model_passes_the_gate_and_serves_after_its_module_is_deleted(trained_copy):
    # This is the last day whose examples are stored, since a label takes two more days.
    shop, day = trained_copy, last_day(trained_copy) - timedelta(days=2)
    (shop / "my_shop.py").write_text(MODULE)
    configure(shop, **TRAINING)
    # On these days a logistic regression beats the rule, but not the blend.
    run(shop, "rollback", "--target", "visitor", "--why", "The rule is the model to beat.")

    assert "Version 3 passed the gate" in run(shop, "train", "--target", "visitor", "--until", day)
    (shop / "my_shop.py").unlink()
    run(shop, "nightly", "--day", day)

    scores, segments, examples = (
        pd.read_parquet(shop / "warehouse" / name / f"day={day}")
        for name in ("visitor_scores", "segments", "visitor_examples")
    )
    assert set(scores.model) == {"my_shop:make_model"}
    assert segments[segments.segment == "likely_buyers"].reasons.str.len().mean() > 1
    version, tracking = "models:/intentcast-visitor/3", f"sqlite:///{shop}/warehouse/mlflow.db"
    at_night = scores.groupby("person_id").probability.first()[examples.person_id]
    corrected = 1 - (1 - pyfunc_scores(shop.parent, version, examples, tracking)) ** scores.level[0]
    np.testing.assert_allclose(corrected, at_night, rtol=1e-4)


@pytest.mark.slow
def test_edited_code_is_compared_with_the_code_that_the_champion_stores(trained_copy):
    shop = trained_copy
    (shop / "my_shop.py").write_text(MODULE)
    configure(shop, **TRAINING)
    run(shop, "train", "--target", "visitor")

    # The edit leaves the model only the first column.
    (shop / "my_shop.py").write_text(MODULE.replace("columns.clip(-4, 4)", "columns[:, :1]"))
    said = run(shop, "train", "--target", "visitor")

    assert "version 3, whose recipe was fitted again" in said
    assert "It is worse than the champion" in said


@pytest.mark.slow
def test_an_extra_feature_that_gives_the_outcome_away_is_refused(trained_copy):
    examples = pd.read_parquet(trained_copy / "warehouse/visitor_examples").query("label == True")
    of_buyers = set(examples.clock - examples.seconds_since_event)
    module = f'def add(rows):\n    return {{"will_buy": (rows.clock - rows.seconds_since_event).isin({of_buyers})}}'
    (trained_copy / "oracle.py").write_text(module)
    configure(trained_copy, model="lightgbm", extra_features="oracle:add")

    assert '"will_buy" gives the outcome away' in run(trained_copy, "train", "--target", "visitor")


@pytest.mark.slow
def test_a_study_compares_estimators_that_only_the_command_line_names(trained_copy):
    (trained_copy / "trees.py").write_text("from sklearn.ensemble import HistGradientBoostingClassifier as Boosted")
    models = ["sklearn.naive_bayes:BernoulliNB", "trees:Boosted"]

    run(trained_copy, "study", "compare", "--target", "visitor", *(f"--model={model}" for model in models))

    page = (trained_copy / "warehouse/studies/compare.html").read_text()
    assert all(model in page for model in models)
