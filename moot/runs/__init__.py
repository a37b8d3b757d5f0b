"""Evaluations and comparisons: run folders, resuming, and statistics."""
