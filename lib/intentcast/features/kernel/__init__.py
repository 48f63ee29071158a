"""Chooses cuts, labels them and computes their features, with NumPy and Arrow. Nothing here imports Spark."""
