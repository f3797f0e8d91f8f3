"""The job that embeds a graph."""
