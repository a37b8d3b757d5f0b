"""The embedded model: transformers, run inside the process."""
