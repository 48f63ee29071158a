"""Derives a visit's marketing channel, which is not always the medium that the tracker reports."""

from pyspark.sql import Column
from pyspark.sql import functions as F

from intentcast.schemas import INTERNAL_CHANNEL

PAID = "cpc"

# Facebook's `fbclid` is not here, since it is on unpaid links too.
_CLICK_ID = r"[?&](?:gclid|gbraid|wbraid|dclid|msclkid|ttclid|twclid)=[^&#]"
_LABEL = r"[^/?#:.]++"
_SUFFIX = rf"(?:(?:co|com|org|net|ac|gov|edu|ne|or)\.[a-z]{{2}}|{_LABEL})"
_DOMAIN = rf"^(?:[a-z][a-z0-9+.-]*+://)?+(?:{_LABEL}\.){{0,10}}?({_LABEL}\.{_SUFFIX})(?:[/?#:]|$)"
_PAYMENT_SITES = ("paypal.com", "stripe.com", "klarna.com", "adyen.com", "mollie.com", "sofort.com", "shop.app")


def channel_of(medium: Column, url: Column, source: Column | None = None, click_id: Column | None = None) -> Column:
    """Return `cpc` for an ad click, `internal` for navigation within the visit, and otherwise `medium`.

    `url` is the page's, with its query. `source` is the referring host or URL, and `click_id` an ad's id for the click.
    """
    paid = (url.contains("clid=") | url.contains("braid=")) & url.rlike(_CLICK_ID)
    if click_id is not None:
        paid |= click_id.isNotNull()
    within_visit = F.lower(medium) == INTERNAL_CHANNEL
    if source is not None:
        # Inside `when`, Spark evaluates a pattern again for each reference to it, so each domain is referenced once.
        own_domains = F.array_remove(F.array(*map(F.lit, _PAYMENT_SITES), _domain(url)), "")
        came_back = F.array_contains(own_domains, _domain(source))
        within_visit |= F.lower(medium).isin("referral", "unknown") & came_back
    return F.when(paid, PAID).when(within_visit, INTERNAL_CHANNEL).otherwise(medium)


def medium_in(url: Column) -> Column:
    """Return the `utm_medium` in a URL's query, or null."""
    medium = F.try_url_decode(F.regexp_extract(url, r"[?&]utm_medium=([^&#]*+)", 1))
    return F.when(url.contains("utm_medium="), medium)


def _domain(url: Column) -> Column:
    """Return `example.co.uk` for any URL or host below it, and an empty text where there is no host."""
    return F.regexp_extract(F.lower(url), _DOMAIN, 1)
