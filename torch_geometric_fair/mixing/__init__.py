"""Private: moves finished vectors until the groups look like a random split of the people."""
