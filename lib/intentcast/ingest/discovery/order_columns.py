"""Guesses the columns of an orders file, and whether its rows are orders or their lines."""

from collections import defaultdict
from collections.abc import Mapping

from intentcast.config.columns import Column
from intentcast.ingest.discovery.guessing import USUAL_NAMES, Sample, by_name, by_values, has_events, has_no_header
from intentcast.sources.reading.columns import loose

# The likeliest name comes first.
_TOTALS = "order_total total_price grand_total total_amount value revenue order_value total amount"
_LINE_TOTALS = "line_total line_amount line_value item_total row_total"
_UNIT_PRICES = "unit_price item_price lineitem_price price"
_NAMES = {
    # In an orders file, a device id may well identify a point-of-sale terminal.
    "visitor": USUAL_NAMES["visitor"].replace("device_id", ""),
    "user": f"{USUAL_NAMES['user']} email customer_email billing_email",
    "session": USUAL_NAMES["session"],
    "time": USUAL_NAMES["time"],
    "order_id": f"{USUAL_NAMES['order_id']} order_name invoice_no invoice_number invoice_id invoice",
    "value": f"{_TOTALS} {_LINE_TOTALS} {_UNIT_PRICES}",
    "quantity": "quantity qty lineitem_quantity units",
    "status": "financial_status payment_status order_status status",
    "currency": f"{USUAL_NAMES['currency']} order_currency",
    "refunded": "refunded_amount refund_amount amount_refunded total_refunded refund_total",
    "item": f"{USUAL_NAMES['item']} lineitem_sku",
    "item_name": f"{USUAL_NAMES['item_name']} lineitem_name description",
    "category": f"{USUAL_NAMES['category']} product_type",
    "price": _UNIT_PRICES,
    "country": f"{USUAL_NAMES['country']} billing_country",
}


def guess_order_columns(sample: Sample, log_columns: Mapping[str, Column] | None) -> dict[str, Column]:
    """Return a guess at [orders.columns], for a site whose logs have `log_columns`. Without logs, those are None."""
    found = by_name(sample, _NAMES)
    if log_columns is not None:
        # The logs give the country, and may spell it in another way.
        found.pop("country", None)
    log_columns = log_columns or {}
    # Without an item beside it, a description may be a note about the customer.
    if "item" not in found and _is_called(found.get("item_name"), "description"):
        del found["item_name"]
    if "time" not in found and "time" in (looks := by_values(sample)):
        found["time"] = looks["time"]
    if has_no_header(sample):
        found["visitor"] = next(column for column in sample if column != found.get("time"))

    # Shopify calls an order's number its name, and gives its id on the first line only.
    if _is_called(found.get("status"), "financial_status"):
        found = by_name(sample, {"order_id": "name"}) | found
    elif _is_called(log_columns.get("visitor"), "device_id"):
        found = by_name(sample, {"visitor": "device_id"}) | found
    if "price" not in found:
        found.pop("quantity", None)
    elif found["price"] == found["value"]:
        del found["price"]

    # If the logs use a user or session id as the visitor, the orders must do the same in order to join them.
    for key in ("user", "session"):
        if key in found and _is_called(log_columns.get("visitor"), USUAL_NAMES[key]):
            found["visitor"] = found.pop(key)
    return {key: found[key] for key in _NAMES if key in found and key != "session"}


def holds_orders(sample: Sample, is_named_so: bool) -> bool:
    """Return whether a table is one of orders, with no pages and no events.

    Unless the file's name speaks of orders, nearly every row must also have an order id.
    """
    columns = guess_order_columns(sample, None)
    if has_events(sample) or by_name(sample, {"page": USUAL_NAMES["page"]}):
        return False
    ids = sample[columns["order_id"]] if "order_id" in columns else []
    return is_named_so or sum(map(bool, ids)) > 0.9 * len(ids)


def are_line_items(sample: Sample, columns: Mapping[str, Column]) -> bool:
    """Return whether an order's rows are line items to be summed, as opposed to rows that hold the order's total."""
    if not {"order_id", "value"} <= set(columns):
        return False
    if ("quantity" in columns and "price" not in columns) or _is_called(columns["value"], _LINE_TOTALS):
        return True
    # Rows of one order at different times are status changes, not line items.
    values = defaultdict(list)
    for order, time, value in zip(*(sample[columns[key]] for key in ("order_id", "time", "value")), strict=True):
        if order and value:
            values[order, time].append(value)
    several = [set(amounts) for amounts in values.values() if len(amounts) > 1]
    return bool(several) and 2 * sum(len(amounts) > 1 for amounts in several) >= len(several)


def _is_called(column: Column | None, names: str) -> bool:
    return loose(str(column)) in map(loose, names.split())
