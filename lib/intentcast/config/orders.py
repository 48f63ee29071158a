"""Settings for the orders file, and for the currency of revenue."""

from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat, StringConstraints, model_validator

from intentcast.config.columns import Column
from intentcast.config.section import Section
from intentcast.config.sources import Source

Status = Literal["paid", "unpaid", "cancelled", "refunded"]
Currency = Annotated[str, StringConstraints(pattern="^[A-Za-z]{3}$", to_upper=True)]


class OrderColumns(Section):
    """`[orders.columns]`. The first seven default to `user_id`, `visitor_id` or the key's own name."""

    user: Column | None = None
    visitor: Column | None = None
    time: Column | None = None
    order_id: Column | None = None
    value: Column | None = None
    status: Column | None = None
    currency: Column | None = None
    quantity: Column | None = None
    """It multiplies `price`. If there is no `price`, `value` is taken as the unit price, and it multiplies that."""
    refunded: Column | None = None
    """The amount of the order that has been refunded so far."""
    item: Column | None = None
    item_name: Column | None = None
    category: Column | None = None
    price: Column | None = None
    """The unit price of a line, where `value` is a total."""
    country: Column | None = None

    @model_validator(mode="after")
    def _price_has_a_total(self) -> Self:
        if self.price is not None and self.value in (None, self.price):
            raise ValueError("price needs a total as value. If there is none, name the unit price only as value")
        return self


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
