"""From events to sessions."""
