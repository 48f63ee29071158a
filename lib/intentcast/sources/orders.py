"""The orders file: outcomes that the site never saw, such as a policy signed by phone."""

from collections.abc import Sequence

from pyspark.sql import DataFrame, SparkSession, Window, WindowSpec
from pyspark.sql import functions as F

from intentcast.config.columns import Column
from intentcast.config.orders import Orders
from intentcast.config.site import Site
from intentcast.errors import UserError, listing
from intentcast.sources.cleaning import EARLIEST, exact_id_of, order_id_of, tidy, user_id_of
from intentcast.sources.event_types import ORDER, ORDER_CANCELLED, ORDER_REFUND
from intentcast.sources.files import LogFile
from intentcast.sources.order_statuses import status_of
from intentcast.sources.products import PRODUCT_COLUMNS, priced
from intentcast.sources.reading.amounts import with_value
from intentcast.sources.reading.columns import loose, set_under
from intentcast.sources.reading.tables import columns_of, read_table
from intentcast.sources.reading.times import date_to_day_end, with_time
from intentcast.sources.rows import BAD_AMOUNT, as_rows
from intentcast.spark import day_of

REPEATED_ORDER, UNPAID_ORDER = "repeated_order", "unpaid_order"

_IF_NAMED = ("item", *PRODUCT_COLUMNS, "category", "basket", "country")

_DEFAULTS: dict[str, Column] = {
    "user": "user_id",
    "visitor": "visitor_id",
    "time": "time",
    "order_id": "order_id",
    "value": "value",
    "status": "status",
    "currency": "currency",
}


def read_orders(spark: SparkSession, files: Sequence[LogFile], site: Site) -> DataFrame:
    """Return `rows.ROW` for every record of the files, or of the table, that `[orders]` names."""
    assert site.orders is not None
    named = site.orders.columns.model_dump(exclude_none=True)
    columns = _DEFAULTS | named
    records = read_table(
        spark,
        files,
        columns,
        optional=set(columns) - set(named) - {"time"},
        sparse=set(named) - {"time"},
        fix=set_under("orders.columns"),
    )
    if is_table := any(file.table for file in files):
        # A table's identical rows have the same `line`, and must stay apart.
        copy = F.row_number().over(Window.partitionBy("line").orderBy(*records.columns)) - 1
        records = records.withColumn("line", F.col("line") + copy)
    if not {"user", "visitor"} & set(named):
        for file in files:
            _check_buyer_column(file)
    if "status" in named or any(loose(str(name)) == "status" for file in files for name in columns_of(file)):
        _check_statuses(records, site.orders)
    zone = site.logs.timezone
    records = _with_amounts(with_time(records, site.orders, zone, "orders"), site.orders)
    records = records.withColumns(
        {"time": date_to_day_end(F.col("time"), zone), "order_id": order_id_of(F.col("order_id"))}
    )

    mapped = site.logs.columns
    visitor_is_session = site.logs.format == "yoochoose" or (mapped and mapped.session == mapped.visitor)
    event, refunded = F.col("event"), F.nullif("refunded", F.lit(0))
    # Overlapping files repeat rows. The event id includes the order's state, so that a later state is not a duplicate.
    state = F.when(event == ORDER_REFUND, F.col("value")).otherwise(refunded)
    orders = _deduplicate_states(records, site.orders, zone, has_line_order=not is_table)
    return as_rows(
        orders,
        **{key: F.col(key) for key in _IF_NAMED if key in orders.columns},
        visitor_id=F.col("visitor"),
        user_id=F.col("user"),
        given_session=F.col("visitor") if visitor_is_session else F.lit(None),
        time=F.col("time"),
        event=event,
        event_id=F.when(F.col("order_id").isNotNull(), F.concat_ws(":", event, "order_id", state)),
        order_id=F.col("order_id"),
        value=F.col("value"),
        currency=F.upper("currency"),
        refunded=refunded,
        offline=F.lit(True),
    )


def _check_statuses(records: DataFrame, settings: Orders) -> None:
    text = tidy(F.col("status"))
    unknown = records.where(status_of(text, settings.statuses or {}).isNull()).select(F.substring(text, 1, 80))
    if words := sorted(row[0] for row in unknown.distinct().limit(20).collect()):
        raise UserError(
            f"The orders file has statuses that may or may not mean a purchase: {listing(words)}.\n"
            'Say whether each is "paid", "unpaid", "cancelled" or "refunded" under [orders.statuses], '
            f'as in "{words[0]}" = "paid".'
        )


def _with_amounts(records: DataFrame, settings: Orders) -> DataFrame:
    """Parse the amounts as numbers. With a `price` or a `quantity`, add each row's `price` and `items_value`."""

    def parsed(frame: DataFrame, name: str) -> DataFrame:
        # A spreadsheet shows a zero as "$ -".
        is_given = exact_id_of(F.col(name)).rlike(r"[\p{L}\p{N}]")
        numbers = with_value(frame.withColumn("is_given", is_given), settings, name)
        # A row without a time, such as a line of units or of totals, is rejected for its time instead.
        is_bad = F.col("is_given") & F.col(name).isNull() & F.col("time").isNotNull()
        return numbers.withColumn("problem", F.coalesce("problem", F.when(is_bad, BAD_AMOUNT))).drop("is_given")

    records, has_quantity = parsed(records, "value"), "quantity" in records.columns
    if has_quantity:
        records = parsed(records, "quantity")
    quantity = F.col("quantity") if has_quantity else F.lit(None)
    if "price" in records.columns:
        records = parsed(records, "price").withColumns(priced(F.col("price"), quantity))
    elif has_quantity:
        records = records.withColumns(priced(F.col("value"), quantity) | {"value": F.col("value") * quantity})
    if "refunded" in records.columns:
        return parsed(records, "refunded").withColumn("refunded", F.abs("refunded"))
    return records.withColumn("refunded", F.lit(None).cast("double"))


def _check_buyer_column(file: LogFile) -> None:
    names = columns_of(file)
    if names and not {loose(str(name)) for name in names} & {loose("user_id"), loose("visitor_id")}:
        raise UserError(
            f'No column "user_id" or "visitor_id" in {file.name}. It has: {listing(names)}.\n'
            "Set user or visitor under [orders.columns] in site.toml to the one that says who ordered."
        )


def _deduplicate_states(records: DataFrame, settings: Orders, zone: str, has_line_order: bool) -> DataFrame:
    """Add each row's `event`, and deduplicate: keep the earliest row for each state of an order.

    Each file is deduplicated separately, so that no other file changes the result.
    """
    has_buyer = F.coalesce(user_id_of(F.col("user")), tidy(F.col("visitor"))).isNotNull()
    # A row that will be rejected must not represent its order, so it gets a group of its own.
    counts = F.col("problem").isNull() & F.col("order_id").isNotNull() & (F.col("time") >= EARLIEST) & has_buyer
    order = ("file", "order_id", "alone")
    at_once = Window.partitionBy(*order, "time").orderBy("line")

    # Shopify gives an order's status on its first line only.
    word = F.last(tidy(F.col("status")), ignorenulls=True).over(at_once)
    if not has_line_order:
        word = F.coalesce(tidy(F.col("status")), F.min(tidy(F.col("status"))).over(_whole(at_once)))
    is_negative = F.coalesce(F.col("value") < 0, F.lit(False))
    is_discount = F.lit(settings.line_items) & (F.sum("value").over(_whole(at_once)) >= 0)
    marked = (
        records.withColumn("alone", F.when(counts, 0).otherwise(F.col("line")))
        .repartition(*order)
        .withColumns({"word": word, "is_credit": is_negative & ~is_discount})
    )
    status = status_of(F.col("word"), settings.statuses or {})
    marked = marked.withColumn("status", F.when(F.col("is_credit") & (status != "unpaid"), "credit").otherwise(status))

    status = F.col("status")
    # An order may be refunded in parts: on several days, or in separate rows if rows are not line items.
    part = F.struct(day_of(F.col("time"), zone), F.lit(0.0) if settings.line_items else F.col("value"))
    state = (*order, status, F.when(status == "credit", part))
    in_order = Window.partitionBy(*state).orderBy("time", "line")
    is_repeat, whole = F.row_number().over(in_order) > 1, _whole(in_order)
    # A file of status changes lists the lines again for each, such as "paid" and then "shipped".
    lines = Window.partitionBy(*state, "word")
    value = F.first("value", ignorenulls=True).over(whole)
    if settings.line_items:
        value = F.round(F.sum("value").over(lines), 6)
    if "items_value" in marked.columns:
        all_lines = F.round(F.sum("items_value").over(lines), 6)
        are_lines = settings.line_items or settings.columns.price is not None
        marked = marked.withColumn("items_value", F.when(~is_repeat, all_lines if are_lines else F.col("items_value")))
    if "category" in marked.columns:
        categories = F.sort_array(F.collect_set("category").over(whole))
        marked = marked.withColumn("basket", F.when(~is_repeat, categories))
    merged = marked.withColumns(
        {
            "problem": F.coalesce("problem", F.when(status == "unpaid", UNPAID_ORDER).when(is_repeat, REPEATED_ORDER)),
            "value": F.when(is_repeat, F.col("value")).otherwise(value),
            "refunded": F.max("refunded").over(whole),
        }
    )
    is_cancelled = (status == "cancelled") | ((status == "refunded") & F.col("value").isNull())
    in_full = F.coalesce(F.nullif("refunded", F.lit(0)), "value")
    return merged.withColumns(
        {
            "event": F.when(status == "credit", ORDER_REFUND).when(is_cancelled, ORDER_CANCELLED).otherwise(ORDER),
            "refunded": F.when(status == "refunded", in_full).when(status == "paid", F.col("refunded")),
        }
    )


def _whole(window: WindowSpec) -> WindowSpec:
    return window.rowsBetween(Window.unboundedPreceding, Window.unboundedFollowing)
