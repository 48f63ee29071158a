import os
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logit

from intentcast.cli.commands import _MODELS
from intentcast.config.recipe import Recipe
from intentcast.models import onnx_network
from intentcast.models.bundle import Bundle, for_executors, open_bundle, with_onnx
from intentcast.models.encoding import UNKNOWN, encode, padded
from intentcast.models.kinds import KINDS, resolved
from intentcast.models.rule import Rule
from intentcast.research.models.baselines import Baseline
from intentcast.schemas import Target
from tests.made_up import example, table, untrained

ROOT = Path(__file__).parents[2]

sequences = st.lists(st.sampled_from(["/a", "/b", "/new"]), min_size=1, max_size=40)
OVER_STEPS = ("lstm", "sequential", "sequential_demography", "bilstm_simple", "bilstm_complex")
network = cache(untrained)


@pytest.mark.parametrize("kind", OVER_STEPS)
@settings(max_examples=10)
@given(batch=st.lists(sequences, min_size=1, max_size=6), padding=st.integers(1, 60))
def test_neither_the_batch_nor_padding_moves_a_score(kind, batch, padding):
    model = network(kind)
    together = model.predict(table([example(pages) for pages in batch]))
    alone = [model.predict(table([example(pages)]))[0] for pages in batch]
    encoded = encode(table([example(batch[0])]), model.encoding)
    tight, loose = (model.logits(padded(encoded, np.array([0]), encoded.lengths[0] + n)) for n in (0, padding))

    np.testing.assert_allclose(together, alone, atol=1e-5)
    np.testing.assert_allclose(loose, tight, atol=1e-5)


@pytest.mark.parametrize("kind", OVER_STEPS)
def test_the_order_of_steps_moves_a_score(kind):
    forwards, backwards = network(kind).predict(table([example(["/a", "/b"]), example(["/b", "/a"])]))

    assert abs(logit(forwards) - logit(backwards)) > 1e-5


def test_pages_and_devices_never_seen_are_all_the_one_unknown():
    rows = table([example([page], traits=[f"device={page}"]) for page in ("/new", "/newer", "/a")])

    new, newer, known = network("lstm").predict(rows)

    assert encode(rows, network("lstm").encoding).per_step["tokens"][:, 1].tolist() == [UNKNOWN, UNKNOWN, 2]
    assert new == pytest.approx(newer) != known


@pytest.mark.parametrize("kind", [*OVER_STEPS, "length", "demography", "engineered", "engineered_demography"])
def test_a_saved_model_scores_the_same_in_keras_and_in_onnx(kind):
    rows = table([example(["/a", "/b", "/new"] * n, seconds_since_cart=None) for n in (1, 7)])
    bundle, expected = Bundle.of(network(kind)), network(kind).predict(rows)

    np.testing.assert_allclose(open_bundle(bundle).predict(rows), expected, rtol=1e-6)
    np.testing.assert_allclose(open_bundle(for_executors(bundle)).predict(rows), expected, rtol=1e-5)


def test_a_conversion_that_changes_the_logits_is_refused(monkeypatch):
    logits = onnx_network.OnnxNetwork.logits
    monkeypatch.setattr(onnx_network.OnnxNetwork, "logits", lambda self, inputs: logits(self, inputs) + 0.001)

    with pytest.raises(RuntimeError, match=r"differ by 0\.001"):
        with_onnx(Bundle.of(untrained("engineered")))


def test_a_registered_model_scores_without_tensorflow_and_onnx_runtime_keeps_no_telemetry(tmp_path):
    with_onnx(Bundle.of(network("lstm"))).write(tmp_path / "model")
    (home := tmp_path / "home").mkdir()
    script = """
import sys, pathlib
from intentcast.models.bundle import Bundle, for_executors, open_bundle
from tests.made_up import example, table
model = open_bundle(for_executors(Bundle.read(pathlib.Path(sys.argv[1]))))
print(model.predict(table([example(["/a"])]))[0], *sorted({"keras", "tensorflow"} & set(sys.modules)))
"""
    bare = {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ} | {"HOME": str(home)}

    printed = subprocess.check_output([sys.executable, "-c", script, tmp_path / "model"], env=bare, cwd=ROOT, text=True)

    assert float(printed) == pytest.approx(network("lstm").predict(table([example(["/a"])]))[0], rel=1e-5)
    # With telemetry on, ONNX Runtime stores an id for the machine here.
    assert not list(home.rglob("*onnxruntime*"))


def test_the_fixed_rule_is_the_one_in_the_docs():
    row = example(["/a"], seconds_since_event=7200.0, page_views=9.0, carts=1.0)

    logit = -6 - 0.5 * np.log(1 + 2) + np.log(1 + 9) + 0.5 * np.log(1 + 1)

    assert open_bundle(Bundle.of(Rule())).predict(table([row]))[0] == pytest.approx(1 / (1 + np.exp(-logit)))


def test_the_baselines_guess_nobody_or_the_base_rate_the_same_way_each_time():
    rows = table([example(["/a"], clock=float(n)) for n in range(5000)])
    stratified = open_bundle(Bundle.of(Baseline(model="stratified", base_rate=0.2)))

    assert not Baseline(model="most_frequent", base_rate=0.2).predict(rows).any()
    assert stratified.predict(rows).mean() == pytest.approx(0.2, abs=0.02)
    assert (stratified.predict(rows.slice(100)) == stratified.predict(rows)[100:]).all()


def test_a_published_model_has_its_published_settings_unless_the_user_sets_others():
    published, mine = (resolved(Recipe(**keys), Target.SESSION, "sequential") for keys in ({}, {"units": 32}))

    assert (published.units, published.dropout, published.batch_size) == (64, 0.4, 128)
    assert (mine.units, mine.dropout) == (32, 0.4)
    assert resolved(Recipe(merging="fibonacci"), Target.SESSION, "bilstm_simple").length_limit == 33
    assert all(name in _MODELS for name in KINDS)
