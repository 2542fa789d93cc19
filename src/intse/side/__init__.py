"""Side information: what texts, types and the user's own vectors say of entities, as numbers."""
