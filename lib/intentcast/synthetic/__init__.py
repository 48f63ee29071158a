"""Generates the logs of a fictional shop. Any figure computed from them must be labelled synthetic."""
