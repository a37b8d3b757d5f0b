"""Evaluating, comparing and replaying methods on many questions. Start at `evaluate.py`."""
