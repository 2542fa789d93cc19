"""The run folder: its format, and writing it so that a crash loses nothing."""
