"""Settings for the orders file, and for the currency of revenue."""

from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat, StringConstraints, model_validator

from intentcast.config.columns import Column
from intentcast.config.section import Section
from intentcast.config.sources import Source

Status = Literal["paid", "unpaid", "cancelled", "refunded"]
Currency = Annotated[str, StringConstraints(pattern="^[A-Za-z]{3}$", to_upper=True)]


class OrderColumns(Section):
    """`[orders.columns]`. All but the last two default to `user_id`, `visitor_id` or the key's own name."""

    user: Column | None = None
    visitor: Column | None = None
    time: Column | None = None
    order_id: Column | None = None
    value: Column | None = None
    status: Column | None = None
    currency: Column | None = None
    quantity: Column | None = None
    """If named, `value` is a unit price and is multiplied by this."""
    refunded: Column | None = None
    """The amount of the order that has been refunded so far."""


class Orders(Source):
    """The `[orders]` table: where the orders file is, and how to read it."""

    columns: OrderColumns = OrderColumns()
    line_items: bool = False
    statuses: dict[str, Status] | None = None
    """The site's own words for an order's status, beside the usual ones."""


class Revenue(Section):
    """The `[revenue]` table: the site's currency and exchange rates."""

    currency: Currency | None = None
    """If unset, it is the one currency that the purchases have."""
    rates: dict[Currency, PositiveFloat] = Field(default_factory=dict)
    """What one unit of each other currency is worth in `currency`."""

    @model_validator(mode="after")
    def _rates_have_a_currency(self) -> Self:
        if self.rates and not self.currency:
            raise ValueError('rates need the currency that they convert to. Add a line such as currency = "EUR"')
        return self
