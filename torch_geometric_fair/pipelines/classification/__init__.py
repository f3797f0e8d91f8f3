"""From edges and a node table to decisions, and how they differ between groups."""
