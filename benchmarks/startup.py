"""The time of `moot --help`, as a share of the time of importing langchain_openai."""

import statistics
import subprocess
import sys
import time
from pathlib import Path


def seconds(*command: str | Path) -> float:
    began = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - began


if __name__ == "__main__":
    moot = Path(sys.executable).with_name("moot")
    pairs = [
        (seconds(moot, "--help"), seconds(sys.executable, "-c", "import langchain_openai"))
        for _ in range(7)
    ]
    ours, theirs = map(statistics.median, zip(*pairs, strict=True))
    print(f"moot --help {ours:.2f} s, import langchain_openai {theirs:.2f} s: {ours / theirs:.2f}")
