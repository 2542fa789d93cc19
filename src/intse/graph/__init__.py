"""A graph in memory: its facts, the index of known answers, splits and inspection."""
