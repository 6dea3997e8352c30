"""One fit from end to end: reading the list, loading and committing what is stored, and the result."""
