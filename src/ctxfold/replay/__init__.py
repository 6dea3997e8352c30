"""Recorded runs: reading them, and measuring what a context manager would have done."""
