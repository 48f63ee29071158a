import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import lightgbm
import numpy as np

from intentcast.models.bundle import Bundle, for_executors
from intentcast.models.encoding import encode
from intentcast.models.predictor import Trees
from tests.made_up import encoding_for, examples_where_order_matters, untrained

SCORE = """
import sys, pathlib
import intentcast.training.fit
from intentcast.config.recipe import Recipe
from intentcast.models.bundle import Bundle, open_bundle
from intentcast.models.kinds import resolved
from intentcast.schemas import Target
from tests.made_up import example, table
resolved(Recipe(), Target.VISITOR)
for folder in sys.argv[1:]:
    open_bundle(Bundle.read(pathlib.Path(folder))).predict(table([example(["/a"])]))
    print(any(name.startswith("intentcast.research") for name in sys.modules))
"""


def test_only_a_published_model_loads_the_research_package(tmp_path):
    examples, encoding = examples_where_order_matters(200), encoding_for("blend")
    rows = lightgbm.Dataset(Trees.columns(encode(examples, encoding).per_example), np.asarray(examples["label"], int))
    lstm, trees = untrained("lstm"), Trees(lightgbm.train({"objective": "binary", "verbose": -1}, rows, 2))
    blend = replace(lstm, members=[*lstm.members, trees], weights=[1, 2], encoding=encoding)
    for name, model in (("blend", blend), ("length", untrained("length"))):
        for_executors(Bundle.of(model)).write(tmp_path / name)

    command = [sys.executable, "-c", SCORE, tmp_path / "blend", tmp_path / "length"]

    assert subprocess.check_output(command, cwd=Path(__file__).parents[2], text=True).split() == ["False", "True"]
