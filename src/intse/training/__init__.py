"""Batches, objectives, the loop and its checkpoints."""
