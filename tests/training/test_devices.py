"""What a GPU machine does, as far as it can be run without one."""

import os
import subprocess
import sys

import keras
import numpy as np
import pytest
from keras.src.backend.tensorflow import rnn
from sklearn.metrics import roc_auc_score

from intentcast.config.recipe import Recipe
from intentcast.errors import UserError
from intentcast.models.encoding import batches_by_length, encode
from intentcast.training.fit import fit
from intentcast.training.fitted import Fitted, fit_elsewhere
from intentcast.training.prepare import Pool, prepare
from intentcast.training.prepared import Prepared
from tests.made_up import examples_where_order_matters, untrained

ON_TWO_DEVICES = """
import sys
from pathlib import Path
import tensorflow as tf
cpu = tf.config.list_physical_devices("CPU")[0]
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
import keras
from intentcast.training.fit import fit

original = keras.Model.train_step
def train_step(self, data):
    tf.print("replica", tf.distribute.get_replica_context().replica_id_in_sync_group, output_stream=sys.stdout)
    return original(self, data)
keras.Model.train_step = train_step
fit(Path(sys.argv[1]), devices=["CPU:0", "CPU:1"]).save(Path(sys.argv[1]))
"""


@pytest.fixture(scope="module")
def blocks(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("fit") / "prepared"
    # At five times the default learning rate an unlucky start never learns. Seed 1 is one, and 2 to 5 are not.
    recipe = Recipe(model="lstm", batch_size=33, epochs=6, learning_rate=0.01, others_per_buyer=2, seed=2)
    prepare(Pool(spark.createDataFrame(examples_where_order_matters(6000))), recipe, ["view"], folder)
    return folder


def auc(fitted):
    test = examples_where_order_matters(2000, seed=1)
    return roc_auc_score(test["label"], fitted.model.predict(test))


@pytest.mark.slow
def test_two_devices_share_each_batch_and_learn_as_one_does(blocks):
    done = subprocess.run([sys.executable, "-c", ON_TWO_DEVICES, blocks], capture_output=True, text=True)

    assert done.returncode == 0, done.stderr
    assert done.stdout.count("replica 0") == done.stdout.count("replica 1") > 0
    assert Fitted.load(blocks).device == "2 CPUs"
    assert auc(Fitted.load(blocks)) > 0.72


def test_fitting_needs_neither_spark_nor_java(blocks, tmp_path):
    (tmp_path / "pyspark.py").write_text("raise ImportError('no Spark here')")
    bare = [
        "env",
        "-i",
        f"PYTHONPATH={tmp_path}{os.pathsep}{os.environ.get('PYTHONPATH', '')}",
        sys.executable,
        "-m",
        "intentcast",
    ]
    said = []

    fitted = fit_elsewhere([*bare, "fit"], blocks, said.append)

    assert auc(fitted) > 0.72
    assert said[1].startswith("Epoch 1 on CPU")
    with pytest.raises(UserError, match=r"(?s)exit code 0 and no model.*\[fitting\]"):
        fit_elsewhere([*bare, "--version"], blocks, said.append)


def test_mixed_precision_learns_too_and_executors_get_full_precision(blocks):
    prepared = Prepared.load(blocks)
    prepared.model_copy(update={"recipe": prepared.recipe.model_copy(update={"mixed_precision": True})}).save(blocks)
    try:
        fitted = fit(blocks)
    finally:
        prepared.save(blocks)

    assert auc(fitted) > 0.72
    assert {layer.dtype_policy.name for layer in fitted.model.members[0].model.layers} == {"float32"}
    assert keras.config.dtype_policy().name == "float32"


@pytest.mark.parametrize("model", ["lstm", "sequential", "bilstm_complex"])
def test_every_lstm_and_its_masks_pass_the_checks_by_which_keras_picks_cudnn(model):
    network = untrained(model)
    layers = [layer for layer in network.members[0].model._flatten_layers() if isinstance(layer, keras.layers.LSTM)]

    assert layers
    for layer in layers:
        assert rnn._do_lstm_arguments_support_cudnn(
            layer.activation, layer.recurrent_activation, layer.unroll, layer.use_bias
        )
        assert (layer.recurrent_dropout, layer.use_cudnn) == (0, "auto")
    masks = [
        batch["tokens"][..., 0] != 0
        for _, batch in batches_by_length(encode(examples_where_order_matters(300), network.encoding), 100)
    ]
    assert not all(map(np.all, masks))
    for mask in masks:
        rnn._assert_valid_mask(mask)
