"""Scores events that a caller holds in pandas, with the night's kernel and model but without Spark."""
