"""`moot tune`: record each member once, then choose a policy by replay. Start at `tuner.py`."""
