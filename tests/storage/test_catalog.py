import subprocess
import sys

import pytest

from intentcast.errors import UserError
from tests.shop import intentcast

QUERY = """
from pyspark.sql import SparkSession
spark = SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false").enableHiveSupport().getOrCreate()
print([tuple(row) for row in spark.sql("select string(day), visitor_id from shop.sessions order by 1, 2").collect()])
print(spark.table("shop.runs").count(), spark.table("shop.purchases").count())
spark.sql("create table shop.segments (mine int) using parquet")
"""


@pytest.mark.slow
def test_tables_are_queried_by_name_as_days_come_and_the_warehouse_moves_and_no_other_table_is_replaced(shop):
    def run(*arguments):
        return intentcast(*arguments, cwd=shop.folder)

    shop.set(warehouse={"catalog": "shop"})
    shop.deliver("03-01", ann=["10:00", "10:01,purchase"])
    assert run("sessionize").returncode == 0
    shop.warehouse.rename(shop.folder / "it's moved")
    shop.set(warehouse={"path": "it's moved"})
    assert run("sessionize").returncode == 0
    shop.deliver("03-02", bob=["10:00"])
    assert run("sessionize").returncode == 0

    asked = subprocess.run([sys.executable, "-c", QUERY], cwd=shop.folder, capture_output=True, text=True)

    assert asked.stdout.splitlines()[-2:] == ["[('2025-03-01', 'ann'), ('2025-03-02', 'bob')]", "3 1"], asked.stderr
    done = run("nightly", "--day", "2025-03-02", "--accept")
    assert (done.returncode, "is not this warehouse's" in done.stderr) == (2, True)


def test_a_session_without_hive_is_not_taken_for_a_catalog(shop):
    shop.set(warehouse={"catalog": "shop"})
    shop.deliver("03-01", ann=["10:00"])

    with pytest.raises(UserError, match="no Hive catalog"):
        shop.sessionize()

    assert len(shop.table("sessions")) == 1
