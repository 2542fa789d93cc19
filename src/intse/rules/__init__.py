"""Paths, traits and overlap: counts from the facts alone."""
