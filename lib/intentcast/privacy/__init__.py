"""Erases people on request, and drops the days that are older than `keep_days`."""
