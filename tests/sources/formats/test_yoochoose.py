import pytest
from pyspark.sql import functions as F

from intentcast.config.sources import Logs
from intentcast.errors import UserError
from intentcast.sources.files import list_files
from intentcast.sources.formats.yoochoose import FORMAT


def read(spark, folder):
    return FORMAT.read(spark, list_files(str(folder)), Logs(path=str(folder), format="yoochoose"))


def test_clicks_and_buys_are_told_apart_by_their_content(spark, tmp_path):
    (tmp_path / "a.dat").write_text("1,2014-04-07T11:00:00.000Z,21,150,2\n1,2014-04-07T11:00:01.000Z,22,0,0\n")
    (tmp_path / "b.dat").write_text("1,2014-04-07T10:00:00.000Z,21,S\n2,2014-04-07T10:0")

    rows = read(spark, tmp_path).orderBy("file", "line")

    assert rows.select("problem", "visitor_id", "given_session", "event", "item", "category", "value").collect() == [
        (None, "1", "1", "purchase", "21", None, 300),
        (None, "1", "1", "purchase", "22", None, None),
        (None, "1", "1", "page_view", "21", "S", None),
        ("unreadable", None, None, "page_view", None, None, None),
    ]
    assert rows.select("price", "items_value").head(3) == [(150, 300), (None, None), (None, None)]


def test_a_file_of_another_shape_is_neither_recognised_nor_read(spark, tmp_path):
    (tmp_path / "clicks.tsv").write_text("SessionId\tItemId\tTime\n3\t21\t1396444666.940\n")

    assert not FORMAT.recognises(list_files(str(tmp_path))[0])
    with pytest.raises(UserError, match='Set format = "table"'):
        read(spark, tmp_path)


def test_the_real_sample_has_its_known_clicks_sessions_and_buyers(spark, real_logs):
    rows = read(spark, real_logs / "yoochoose").where(F.col("time").isNotNull())

    assert rows.agg(
        F.count_if(F.col("event") == "page_view"),
        F.count_distinct("given_session"),
        F.count_distinct(F.when(F.col("event") == "purchase", F.col("given_session"))),
    ).collect() == [(14_301, 3_520, 231)]
