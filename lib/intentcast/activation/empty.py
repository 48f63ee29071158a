"""Explains why audience files are empty, and which setting to change."""

from collections.abc import Iterable

from intentcast.activation import reach
from intentcast.activation.destinations import DESTINATIONS
from intentcast.activation.files import ExportedFile
from intentcast.config.site import Site
from intentcast.errors import listing

_OR_WITHOUT = "If you have consent by other means, set require_consent = false under [export]."
# A member is counted under the first reason that applies, and these are in that order. The last reason with any members
# is reported, since it stopped those who passed the most checks.
_CAUSES = {
    reach.HELD_BACK: "Everyone is held back in control. Lower control_percent under [segments].",
    reach.NO_DEVICE: "None of them was ever seen on a device. Choose another destination with `to` under [export].",
    reach.NOT_LOGGED_IN: "None of them has logged in. "
    "If that is unexpected, check the logs' user id, which for a table is user under [logs.columns].",
    reach.NO_CUSTOMER: "None of those who logged in is in the customer table. Check user under [customers.columns].",
    reach.REFUSED: "Those who were asked have refused consent, and require_consent under [export] is true.",
    reach.NOT_ASKED: "The customer table records no consent for them. "
    f"Set consent under [customers.columns]. {_OR_WITHOUT}",
    reach.SHARED_MAILBOX: "They share a mailbox with someone in control or who refused. "
    "Check email under [customers.columns].",
    reach.NO_CONTACT: "Nobody has a usable e-mail address or phone number. "
    "Set email or phone under [customers.columns], or phone_country under [customers].",
}
_DEVICES_NOT_ASKED = (
    "The logs record no consent for their devices. GA4 does that only under consent mode, Segment only with a "
    f"consent manager, and a table only with consent under [logs.columns]. {_OR_WITHOUT}"
)


def why_empty(site: Site, sent: Iterable[ExportedFile]) -> list[str]:
    """Return one warning per destination and cause, for the segments that have members but an empty file."""
    segments: dict[tuple[str, str], list[str]] = {}
    for one in sent:
        if cause := _cause(site, one):
            segments.setdefault((one.destination, cause), []).append(one.segment)
    return [f"Nobody is exported to {to} for {listing(names)}. {cause}" for (to, cause), names in segments.items()]


def _cause(site: Site, one: ExportedFile) -> str | None:
    destination = DESTINATIONS[one.destination]
    if one.people and one.needed > destination.fewest:
        return f"Fewer than {one.needed:,} people can be sent, which is min_size under [segments.{one.segment}]."
    if one.needed and reach.BEYOND_CAP in one.left_out:
        return f"{destination.title} needs {one.needed:,} people. Raise max_exported under [segments.{one.segment}]."
    if one.people and one.needed:
        return (
            f"{destination.title} needs {one.needed:,} people, and fewer can be sent. "
            "Widen the segment under [segments], or name other destinations with `to` under [export]."
        )
    if one.people or not one.left_out:
        return None
    furthest = max(one.left_out, key=list(_CAUSES).index)
    return _DEVICES_NOT_ASKED if furthest == reach.NOT_ASKED and not destination.by_contact else _CAUSES[furthest]
