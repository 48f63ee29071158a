import pyarrow as pa
import pytest

from intentcast.config.sources import Source
from intentcast.sources.reading.amounts import with_value

PLAIN = {
    **dict.fromkeys(["1234.50", "1234,5", "1,234.50", "1.234,50", "1\u00a0234,5", "1'234.5"], 1234.5),
    **dict.fromkeys(["$1,234.50", "1234,50 €", "EUR 1234.5", "1.2345E+03"], 1234.5),
    **dict.fromkeys(["(1,234.50)", "$ (1,234.50)", "1.234,50-", "\u22121234,5 €", "-$1234.5"], -1234.5),
    **{"-5": -5, "0,125": 0.125, "1,234,567": 1234567, "1,23,456.5": 123456.5},
    **dict.fromkeys(["n/a", "NaN", "#DIV/0!", "about 5", "1,2,3", "(-5)", "-", "", None]),
}


@pytest.mark.parametrize(
    ("decimal", "either"),
    [
        (None, {"1,234": "ambiguous_amount", "1.234": 1.234}),
        (".", {"1,234": 1234, "1.234": 1.234}),
        (",", {"1,234": 1.234, "1.234": 1234}),
    ],
)
def test_amounts_are_read_as_people_write_them_and_the_setting_decides_the_rest(spark, decimal, either):
    texts = list(PLAIN | either)
    records = pa.table({"text": texts, "value": texts, "problem": pa.nulls(len(texts), pa.string())})

    read = with_value(spark.createDataFrame(records), Source(path="logs", decimal=decimal)).collect()

    assert {row.text: row.problem or row.value for row in read} == PLAIN | either
