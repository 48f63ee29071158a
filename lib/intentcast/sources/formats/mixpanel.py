"""Mixpanel: the events of its raw export, and of its JSON pipelines, which have the ids beside the properties."""

from intentcast.config.event_mapping import EventMapping
from intentcast.sources.formats.tracker import Tracker, tracker_format

_EVENT = ("event", "event_name")
_TIME = ("time", "properties.time")
_DISTINCT_ID = ("distinct_id", "properties.distinct_id")

FORMAT = tracker_format(
    Tracker(
        "Mixpanel",
        fields={
            "visitor": ("properties.$device_id", "device_id", "properties.$anon_distinct_id"),
            "user": ("properties.$user_id", "user_id"),
            "distinct_id": _DISTINCT_ID,
            "library": ("properties.mp_lib",),
            "time": _TIME,
            "event": _EVENT,
            "event_id": ("properties.$insert_id", "insert_id"),
            "page": ("properties.$current_url", "properties.current_url_path"),
            "os": ("properties.$os",),
            "browser": ("properties.$browser",),
            "country": ("properties.mp_country_code",),
        },
        properties="properties",
        needs=(_EVENT, _TIME, _DISTINCT_ID),
        marks=(("properties",), ("properties.distinct_id", "insert_id")),
        events=EventMapping(
            page_views=("$mp_web_page_view",),
            carts=(),
            outcome_events=(),
            pings=("$mp_page_leave", "$mp_session_record"),
        ),
        # Mixpanel itself deduplicates in this way, so a site may use one id for several events.
        id_scope=("event", "time", "distinct_id"),
    )
)
