"""Erases people on request, keeps their rows from being read again, and drops expired days."""
