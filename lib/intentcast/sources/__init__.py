"""Reads users' files into clean, masked rows: logs in each format, orders and customers."""
