"""Measures models on later days, checks them for leaks, and decides whether they may serve."""
