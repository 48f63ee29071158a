"""Measures lift: who entered each segment, in which arm, and what they bought afterwards."""
