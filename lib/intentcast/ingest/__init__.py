"""From log files to the `events` and `rejected` tables: what to read, deduplication, bots and feed checks."""
