"""Scores in chunks, ranks, metrics and baselines."""
