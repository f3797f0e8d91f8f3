"""From a file of links or ratings to lists, and what they cost and reveal."""
