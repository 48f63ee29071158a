import csv

from pyspark.sql import functions as F

from intentcast.activation.files import ExportedFile, Exports, csv_line
from tests.rows import day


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


def test_exporting_an_old_night_does_not_hide_who_was_in_the_latest():
    def live(*nights):
        sent = [
            ExportedFile(day=day(on), destination="meta", segment="all", header="", removal_header="") for on in nights
        ]
        return [f"{one.day:%m-%d}" for one in Exports(sent=sent).live()]

    assert live("03-01", "03-02") == ["03-02"]
    assert live("03-02", "03-01") == ["03-02", "03-01"]
    assert live("03-02", "03-01", "03-03") == ["03-03"]
