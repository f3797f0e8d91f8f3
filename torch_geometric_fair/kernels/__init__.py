"""Private: compiled loops. Arrays in, arrays out; callers validate every index first."""
