"""Where audiences go. Each is one module here and one line in `DESTINATIONS`."""

from intentcast.activation.destinations import ga4, google, meta, plain

DESTINATIONS = {
    "google": google.DESTINATION,
    "meta": meta.DESTINATION,
    "ga4": ga4.DESTINATION,
    "csv": plain.DESTINATION,
}
