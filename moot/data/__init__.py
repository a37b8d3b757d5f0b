"""Questions from a named benchmark, a file or a table in memory."""

from moot.data.benchmarks import BENCHMARKS, Split
from moot.data.loading import Source, load

__all__ = ["BENCHMARKS", "Source", "Split", "load"]
