"""What the words in an orders file's status column mean."""

from collections.abc import Mapping

from pyspark.sql import Column
from pyspark.sql import functions as F

from intentcast.config.orders import Status

_USUAL: dict[Status, str] = {
    "paid": "paid complete completed processing processed confirmed accepted approved authorized authorised captured "
    "charged settled success successful succeeded placed shipped dispatched fulfilled delivered invoiced "
    "partiallypaid partiallyshipped partiallyfulfilled partiallyrefunded awaitingshipment awaitingfulfillment "
    "awaitingpickup",
    "unpaid": "unpaid pending pendingpayment awaitingpayment paymentreview onhold failed paymentfailed declined "
    "expired abandoned incomplete draft checkoutdraft",
    "cancelled": "cancelled canceled void voided fraud trash",
    "refunded": "refunded returned chargeback",
}


def _normalised(text: Column) -> Column:
    """Normalise a status, so that `On hold`, `on_hold` and WooCommerce's `wc-on-hold` are equal."""
    return F.regexp_replace(F.lower(text), r"^wc-|[\s_-]", "")


def status_of(text: Column, own: Mapping[str, Status]) -> Column:
    """Return the `Status` for a word in the site's `own` mapping or the default one, or else null. Null means paid."""
    status = F.when(text.isNull(), "paid")
    for word, meant in own.items():
        status = status.when(_normalised(text) == _normalised(F.lit(word)), meant)
    for meant, words in _USUAL.items():
        status = status.when(_normalised(text).isin(words.split()), meant)
    return status
