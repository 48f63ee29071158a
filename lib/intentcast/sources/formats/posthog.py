"""PostHog: the events of its batch exports."""

from intentcast.config.event_mapping import EventMapping
from intentcast.sources.formats.tracker import Tracker, tracker_format

_UUID_7 = r"(?i)^[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12}$"

FORMAT = tracker_format(
    Tracker(
        "PostHog",
        fields={
            "visitor": ("properties.$device_id", "properties.$anon_distinct_id"),
            "user": ("properties.$user_id",),
            "distinct_id": ("distinct_id",),
            "identified": ("properties.$is_identified",),
            "library": ("properties.$lib",),
            "time": ("timestamp",),
            "event": ("event",),
            "event_id": ("uuid",),
            "page": ("properties.$current_url", "properties.$pathname", "properties.$screen_name"),
            "agent": ("properties.$raw_user_agent",),
            "device": ("properties.$device_type",),
            "os": ("properties.$os",),
            "browser": ("properties.$browser",),
            "country": ("properties.$geoip_country_code",),
        },
        properties="properties",
        needs=(("event",), ("timestamp",), ("distinct_id",)),
        marks=(("properties",), ("uuid",)),
        events=EventMapping(
            page_views=("$pageview",),
            carts=(),
            outcome_events=(),
            screen_views=("$screen",),
            pings=("$pageleave", "$web_vitals", "$feature_flag_called"),
        ),
        anonymous_id=_UUID_7,
    )
)
