"""Amplitude: the events of its Export API and of its storage and warehouse destinations."""

from intentcast.config.event_mapping import EventMapping
from intentcast.sources.formats.tracker import Tracker, tracker_format

_PAGES = ("Page Location", "Page URL", "Page Path", "Screen Name")

FORMAT = tracker_format(
    Tracker(
        "Amplitude",
        fields={
            "visitor": ("device_id",),
            "user": ("user_id",),
            "time": ("event_time",),
            "event": ("event_type",),
            # The column `event_id` is a counter for each device.
            "event_id": ("$insert_id", "insert_id", "uuid"),
            "page": tuple(f"event_properties.[Amplitude] {name}" for name in _PAGES),
            "item": ("event_properties.$productId",),
            "value": ("event_properties.$revenue",),
            "price": ("event_properties.$price",),
            "quantity": ("event_properties.$quantity",),
            "currency": ("event_properties.$currency",),
            "os": ("os_name",),
            "country": ("country",),
        },
        properties="event_properties",
        needs=(("event_type",), ("event_time",), ("device_id", "user_id")),
        marks=(("$insert_id", "amplitude_id", "server_upload_time"),),
        events=EventMapping(
            page_views=("[Amplitude] Page Viewed",),
            carts=(),
            outcome_events=(),
            screen_views=("[Amplitude] Screen Viewed",),
            pings=("session_start", "session_end", "[Amplitude] Web Vitals", "[Amplitude] Replay Captured"),
        ),
        id_scope=("visitor",),
    )
)
