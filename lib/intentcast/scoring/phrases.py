"""The words in which reasons are given."""

import math
import re
from collections.abc import Callable

AUTOMATIC_EVENTS = (
    "session_start",
    "first_visit",
    "user_engagement",
    "scroll",
    "page_ping",
    "identify",
    "alias",
    "group",
)
"""Events that a tracker sends by itself. They tell a marketer nothing."""
NOT_KNOWN = ("<Other>", "(other)", "(not set)")

_EVENTS = {
    "viewitem productview productviewed": "looked at a product",
    "viewitemlist listview productlistviewed": "browsed a list of products",
    "selectitem listclick productclicked": "picked a product from a list",
    "viewcart cartviewed": "opened the cart",
    "removefromcart productremoved": "took something out of the cart",
    "addtowishlist fav productaddedtowishlist": "saved a product for later",
    "begincheckout checkoutstarted checkoutstep": "began the checkout",
    "addshippinginfo": "gave a delivery address",
    "addpaymentinfo paymentinfoentered": "gave payment details",
    "viewpromotion promoview promotionviewed": "saw a promotion",
    "selectpromotion promoclick promotionclicked": "clicked a promotion",
    "search viewsearchresults productssearched": "searched the site",
    "click linkclick": "followed a link",
    "login signedin": "logged in",
    "signup signedup": "signed up",
    "purchase order buy transaction ordercompleted": "placed an order",
}
_BY_NAME = {name: phrase for names, phrase in _EVENTS.items() for name in names.split()}
_CHANNELS = {
    "(none)": "came directly",
    "organic": "came from a search engine",
    "cpc": "came from a paid ad",
    "referral": "came from another site",
    "email": "came from an e-mail",
    "social": "came from social media",
}

CONTEXT: dict[str, Callable[[str], str]] = {
    "logged_in": lambda _: "has logged in",
    "channel": lambda name: _CHANNELS.get(name.lower(), f'came by "{name}"'),
    "device": lambda name: f"is on {name}",
    "country": lambda name: f"is in {name}",
}


def event(name: str) -> str:
    """Return the phrase for having done the event `name`."""
    return _BY_NAME.get(re.sub("[^a-z]", "", name.lower()), f'did "{name.replace("_", " ")}"')


def is_a_look(name: str) -> bool:
    """Return whether the event `name` means looking at one product."""
    return event(name) in (_BY_NAME["viewitem"], _BY_NAME["selectitem"])


def is_a_cart(names: tuple[str, ...]) -> bool:
    """Return whether the site's cart events are about a cart, to judge by their names."""
    return any(re.search("cart|basket|bag|added", name.lower()) for name in names)


def cart(names: tuple[str, ...]) -> str:
    """Return the phrase for the site's cart events. They need not be about a cart: an insurer's may start a quote."""
    return "added to the cart" if is_a_cart(names) else event(names[0])


def more_products(count: int, at_least: bool) -> str:
    """Return " and 2 more products", with its leading space, or an empty string if there are none."""
    return f" and {'at least ' * bool(at_least)}{count} more product{'s' * int(count > 1)}" if count > 0 else ""


def money(amount: float) -> str:
    """Return an amount in the site's currency. Only a small one has decimals."""
    return f"{amount:,.0f}" if amount >= 10 else f"{amount:.2f}"


def worth(amount: float) -> str:
    """Return ", worth 128", or an empty string if the amount is not known."""
    return f", worth {money(amount)}" if amount > 0 else ""


def product(name: str) -> str:
    """Return the phrase for having looked at the product `name`."""
    return f"looked at {name}"


def category(name: str) -> str:
    """Return the phrase for having looked at products of the category `name`."""
    return product(name.rstrip("/") or name)


def rhythm(days: float) -> str:
    """Return the phrase for ordering at a mean interval of this many days."""
    return f"has ordered every {days:,.0f} days on average" if days > 1 else "has ordered daily"


def outcome(name: str) -> str:
    """Return the phrase for having reached the outcome `name`."""
    return "bought" if name == "purchase" else f'reached "{name.replace("_", " ")}"'


def page(name: str) -> str:
    """Return the phrase for having seen the page `name`."""
    return "saw the home page" if name == "/" else f"saw {name}"


def days_ago(days: float) -> str:
    """Return " yesterday" or " 3 days ago", with its leading space, or an empty string for NaN."""
    return "" if math.isnan(days) else " yesterday" if days <= 1 else f" {days:.0f} days ago"
