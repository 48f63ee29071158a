import pytest
from pyspark.sql import functions as F

from intentcast.config.site import Site
from intentcast.errors import UserError
from intentcast.sources.files import list_files
from intentcast.sources.formats import format_of
from intentcast.sources.orders import read_orders
from intentcast.sources.rows import FATAL_PROBLEMS

ORDERS = """User ID;time;order_id;value
ann;2025-03-02 10:00;A;12,5
ann;2025-03-01 10:00;A;10
bob;never;B;1
;2025-03-01 09:00;B;2
bob;2025-03-01 10:00;B;3
cy;2025-03-01 10:00;n/a;4
cy;2025-03-02 10:00;n/a;5
"""


def site_with(orders, logs=None, **settings):
    logs = logs or {"path": "logs", "format": "ga4"}
    return Site.model_validate({"logs": logs, "warehouse": {"path": "w"}, "orders": {"path": str(orders), **settings}})


def read(spark, site):
    return read_orders(spark, list_files(site.orders.path), site)


@pytest.mark.parametrize(("line_items", "value"), [(False, 10), (True, 22.5)])
def test_an_order_counts_once_at_its_earliest_usable_row(spark, tmp_path, line_items, value):
    (tmp_path / "orders.csv").write_text(ORDERS)

    rows = read(spark, site_with(tmp_path, line_items=line_items)).orderBy("line").collect()

    assert [(row.problem, row.user_id, row.event_id, row.value) for row in rows] == [
        ("repeated_order", "ann", "order:A", 12.5),
        (None, "ann", "order:A", value),
        (None, "bob", "order:B", 1),
        (None, None, "order:B", 2),
        (None, "bob", "order:B", 3),
        (None, "cy", None, 4),
        (None, "cy", None, 5),
    ]
    assert {(row.event, row.offline, row.given_session) for row in rows} == {("order", True, None)}


LINES = """user_id,time,order_id,total,sku,title,kind,each,qty
ann,2025-03-01 10:00,A,19,h1,Hat,Hats,10,1
ann,2025-03-01 10:00,A,,b2,Bag,Bags,2.5,2
"""


@pytest.mark.parametrize(
    ("amounts", "line_items", "value"),
    [({"value": "total", "price": "each"}, False, 19), ({"value": "each"}, True, 15)],
)
def test_an_order_names_its_first_product_and_has_the_worth_of_all(spark, tmp_path, amounts, line_items, value):
    (tmp_path / "orders.csv").write_text(LINES)
    columns = {"item": "sku", "item_name": "title", "category": "kind", "quantity": "qty"} | amounts

    orders = read(spark, site_with(tmp_path, columns=columns, line_items=line_items)).where("problem is null")

    assert orders.select("item", "item_name", "price", "items_value", "value", "basket").collect() == [
        ("h1", "Hat", 10, 15, value, ["Bags", "Hats"])
    ]


def test_a_price_without_a_total_is_refused():
    with pytest.raises(ValueError, match="name the unit price only as value"):
        site_with("orders.csv", columns={"price": "each"})


SHOP_EXPORT = """Name,Email,Financial Status,Total,Created at,Refunded Amount,Currency
#1,ann,paid,40.00,2025-03-01 10:00,0.00,usd
#1,ann,,,2025-03-01 10:00,,
#2,bob,pending,20.00,2025-03-01 10:00,,USD
#2,bob,,,2025-03-01 10:00,,
#3,cy,wc-failed,20.00,2025-03-01 10:00,,USD
#4,cy,Cancelled,20.00,2025-03-01 10:00,,USD
#5,dan,partially_refunded,20.00,2025-03-01 10:00,5.00,USD
#6,eve,refunded,20.00,2025-03-01 10:00,,USD
#1,ann,refunded,-7.00,2025-03-02 10:00,,USD
#7,fay,Bezahlt,9.00,2025-03-01 10:00,,EUR
"""


def test_a_status_holds_for_all_of_an_orders_lines_and_an_unknown_one_is_a_stop(spark, tmp_path):
    (tmp_path / "orders.csv").write_text(SHOP_EXPORT)
    columns = {"order_id": "Name", "user": "Email", "status": "Financial Status", "value": "Total"}
    columns |= {"time": "Created at", "refunded": "Refunded Amount"}

    with pytest.raises(UserError, match=r"(?s)purchase: Bezahlt\..*\[orders.statuses\]"):
        read(spark, site_with(tmp_path, columns=columns))
    rows = read(spark, site_with(tmp_path, columns=columns, statuses={"bezahlt": "paid"})).orderBy("line").collect()

    assert [row.problem or (row.event, row.value, row.refunded, row.currency) for row in rows] == [
        ("order", 40, None, "USD"),
        *["repeated_order", "unpaid_order", "unpaid_order", "unpaid_order"],
        ("order_cancelled", 20, None, "USD"),
        ("order", 20, 5, "USD"),
        ("order", 20, 20, "USD"),
        ("order_refund", -7, None, "USD"),
        ("order", 9, None, "EUR"),
    ]


def test_lines_add_up_with_their_twins_and_discounts_and_a_later_negative_line_is_a_refund(spark, tmp_path):
    lines = [("A", 1, 2, 5), ("A", 1, 2, 5), ("A", 1, 1, -3), ("A", 4, -1, 5), ("C9", 5, -1, 4), ("C9", 5, -1, 4)]
    rows = [f"ann,{order},2025-03-0{on} 10:00,{count},{price}" for order, on, count, price in lines]
    (tmp_path / "orders.csv").write_text("\n".join(["user_id,order_id,time,count,value", *rows]))

    found = read(spark, site_with(tmp_path, line_items=True, columns={"quantity": "count"})).orderBy("line").collect()

    assert [(row.order_id, row.event, row.value) for row in found if not row.problem] == [
        ("A", "order", 17),
        ("A", "order_refund", -5),
        ("C9", "order_refund", -8),
    ]


def test_a_refund_in_brackets_is_no_order_and_an_amount_that_is_no_number_is_a_stop(spark, tmp_path):
    cells = ["(5.00),1,", "5,1-,", "NA,1,$ -", ",1,n/a", "5 CR,1,", "5,#REF!,", "5,1,all"]
    rows = [f"ann,{order},2025-03-01 10:00,{amounts}" for order, amounts in enumerate(cells, 1)]
    (tmp_path / "orders.csv").write_text("\n".join(["user_id,order_id,time,value,count,back", *rows, ",,,EUR,pcs,EUR"]))
    site = site_with(tmp_path, columns={"quantity": "count", "refunded": "back"})

    *found, units = read(spark, site).orderBy("line").collect()

    assert [row.problem or (row.event, row.value) for row in found] == [
        *[("order_refund", -5)] * 2,
        *[("order", None)] * 2,
        *["bad_amount"] * 3,
    ]
    assert "bad_amount" in FATAL_PROBLEMS
    assert units.problem not in FATAL_PROBLEMS


@pytest.mark.parametrize(
    ("columns", "message"),
    [({}, 'No column "user_id" or "visitor_id"'), ({"user": "buyer", "value": "sum"}, r"\[orders.columns\]")],
)
def test_orders_need_a_buyer_and_every_column_that_is_named(spark, tmp_path, columns, message):
    (tmp_path / "orders.csv").write_text("buyer,time,total\nann,2025-03-01,5\n")

    with pytest.raises(UserError, match=message):
        read(spark, site_with(tmp_path, columns=columns))


def test_real_buys_join_the_sessions_of_their_clicks(spark, real_logs):
    folder = real_logs / "yoochoose-16k"
    columns = {"visitor": "SessionId", "session": "SessionId", "time": "Time"}
    logs = {"path": str(folder / "clicks.tsv"), "format": "table", "columns": columns}
    site = site_with(folder / "buys.dat", logs, columns={"visitor": 0, "time": 1})

    rows = format_of(site).read(spark, list_files(site.logs.path), site.logs).unionByName(read(spark, site))

    sessions = rows.where(F.col("time").isNotNull()).groupBy("given_session").agg(F.collect_set("event").alias("has"))
    kinds = sessions.groupBy(F.array_join(F.sort_array("has"), " ")).count()
    assert dict(kinds.collect()) == {"page_view": 16_077 - 1_169, "order page_view": 1_169, "order": 71}
