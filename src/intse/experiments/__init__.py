"""Tuning, and the paper's tables."""
