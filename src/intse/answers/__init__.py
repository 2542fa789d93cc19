"""Predict, score, suggest and explain, by label."""
