"""The embedded model: transformers, run inside the process."""

import os

# By default torch's threads spin for milliseconds while they wait for each other. Beside other busy
# programs, that keeps the awaited thread off the core. OpenMP reads this once, when torch loads.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ.setdefault("GOMP_SPINCOUNT", "1000")
