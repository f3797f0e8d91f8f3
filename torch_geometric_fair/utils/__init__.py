"""Private: argument checks and conversions that every layer shares."""
