"""Regrading and re-deciding a stored run, with no model."""
