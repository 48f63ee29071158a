import csv

from pyspark.sql import functions as F

from intentcast.audiences.files import csv_line


def test_a_cell_stays_one_cell_and_never_becomes_a_formula(spark):
    cells = {
        "=cmd()": "'=cmd()",
        " @SUM(A1)": "' @SUM(A1)",
        "\t+1+1": "' +1+1",
        "saw /a;=cmd()": "saw /a;'=cmd()",
        'a "b", c\nd': 'a "b", c d',
        "<script>": "<script>",
        "-12.50": "-12.50",
        None: "",
    }

    line = spark.range(1).select(csv_line(map(F.lit, cells))).collect()[0][0]

    assert list(csv.reader([line])) == [list(cells.values())]
