"""The published experiments, on the public API alone. docs/papers.md has their results."""
