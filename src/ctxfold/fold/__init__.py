"""The fold, and the guarantees that hold whatever the strategy."""
