"""Scoring beside `mlflow.pyfunc.spark_udf`, over the same ONNX network padded to a fixed length."""

import shutil
from dataclasses import replace

import mlflow.pyfunc
import numpy as np
import pyarrow as pa
from pyspark.sql import functions as F
from scipy.special import expit

from intentcast.config.load import load_site
from intentcast.features.kernel.sampling import CutSample
from intentcast.features.store import FeatureStore
from intentcast.models.bundle import Bundle, for_executors, open_bundle
from intentcast.models.encoding import encode, padded
from intentcast.models.kinds import LSTM_INPUTS
from intentcast.registry.access import registry_of
from intentcast.schemas import FEATURES, Target
from intentcast.scoring.score import score
from intentcast.steps.context import running
from intentcast.storage.tables import EVENTS
from tests.benchmarks import sites
from tests.benchmarks.measuring import Result, medians, seconds

EXAMPLES = 200_000


def save_padded(bundle, steps, folder):
    """A `PythonModel` that loads its network once. It has no signature, since MLflow would check every list's items."""

    class Padded(mlflow.pyfunc.PythonModel):
        def load_context(self, context):
            self.model = open_bundle(bundle)

        def predict(self, context, model_input, params=None):
            encoded = encode(pa.Table.from_pandas(model_input, FEATURES, preserve_index=False), self.model.encoding)
            batches = np.split(np.arange(len(model_input)), range(1024, len(model_input), 1024))
            logits = np.concatenate([self.model.logits(padded(encoded, rows, steps)) for rows in batches])
            return expit(self.model.calibration.apply(logits.astype(float)))

    shutil.rmtree(folder, ignore_errors=True)
    mlflow.pyfunc.save_model(str(folder), python_model=Padded(), pip_requirements=[])
    return str(folder)


def measure(work, repeats):
    with (
        running(load_site(sites.trained(work) / "site.toml"), "benchmark") as run,
        run.transaction() as transaction,
    ):
        spark, day = run.spark, run.warehouse.days(EVENTS)[-1]
        blend = open_bundle(registry_of(run).bundle(registry_of(run).versions(Target.VISITOR)[-1]))
        encoding = blend.encoding.model_copy(update={"inputs": list(LSTM_INPUTS)})
        network = for_executors(Bundle.of(replace(blend, members=blend.members[:1], weights=[1], encoding=encoding)))

        store = FeatureStore(run, transaction, day)
        night = transaction.checkpoint(store.labelled({Target.VISITOR: CutSample({day: 1.0})}, [day]))
        copies = F.explode(F.sequence(F.lit(1), F.lit(-(-EXAMPLES // night.count()))))
        examples = transaction.checkpoint(night.withColumn("copy", copies).repartition(2))
        udf = mlflow.pyfunc.spark_udf(spark, save_padded(network, run.spec.max_steps, work / "pyfunc"), "double")
        scored = {
            "ours": lambda: score(examples, {"score": network}, ["person_id", "copy"]),
            "peer": lambda: examples.select("person_id", "copy", udf(F.struct(*FEATURES.names)).alias("score")),
        }

        def timed(name):
            return lambda: seconds(lambda: scored[name]().write.mode("overwrite").parquet(str(work / name)))

        took = medians(repeats, warm_up=True, ours=timed("ours"), peer=timed("peer"))
        ours, peer = (
            spark.read.parquet(str(work / name)).toPandas().set_index(["person_id", "copy"]).sort_index()
            for name in scored
        )
    assert len(ours) >= EXAMPLES
    np.testing.assert_allclose(ours.score, peer.score, atol=1e-5)
    return [Result("Scoring, beside spark_udf", took["ours"], took["peer"], "s", 3, True)]
