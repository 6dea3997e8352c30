"""Running one command behind a private proxy."""
