"""Trained systems: all that was learned from the background, apart from any experiment."""
