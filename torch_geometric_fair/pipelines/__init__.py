"""Private: one job each, from files to a report."""
