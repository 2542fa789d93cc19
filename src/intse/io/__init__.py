"""Files and tables, read into a graph and written back."""
