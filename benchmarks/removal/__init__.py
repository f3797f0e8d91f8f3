"""The removal, as the commands do it with default settings."""
