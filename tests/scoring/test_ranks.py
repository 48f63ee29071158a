import pyarrow as pa

from intentcast.scoring.ranks import with_percentile
from tests.rows import rows_of


def test_equal_scores_share_their_middle_rank(spark):
    scores = spark.createDataFrame(pa.table({"p": [0.0, 0.01, 0.01, 0.01, 1.0]}))

    assert sorted(rows_of(with_percentile(scores, "p"), "percentile")) == [(10,), (50,), (50,), (50,), (90,)]
