"""Parses records, times and amounts from files, independently of the log format."""
