"""What Moot stores: versioned manifests and rows, resuming a run, and migrations."""
