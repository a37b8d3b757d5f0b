"""The embedded model in this checkout against another checkout's, such as a release's.

git worktree add ../release 0c3a063
python benchmarks/release.py ../release [--jobs demo debates] [--dtype float32 int8]
    [--data-dir DIR]

The jobs are `make demo`'s question, and 16 debates on SVAMP's training split. Each is a whole
command, loading included, with the weights already in the page cache. The other checkout runs in
the first dtype. The two write different replies, so their tokens are given too.
"""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from moot.settings import DEFAULT_MODEL

HERE = Path(__file__).parents[1]
DEMO = (
    "A baker made 48 rolls. She sold 19 in the morning and then baked 12 more. "
    "How many rolls does she have now?"
)
JOBS = {
    "demo": ["ask", DEMO, "--method", "cmad"],
    "debates": [
        *("eval", "svamp", "--split", "train", "--limit", "16", "--data-seed", "1"),
        *("--method", "debate", "--concurrency", "48", "--out", "run"),
    ],
}
MOOT_FROM = "import sys; sys.path.insert(0, sys.argv.pop(1)); from moot.cli import main; main()"


def timed(checkout: Path, job: str, dtype: str, data_dir: Path | None) -> float:
    with TemporaryDirectory() as folder:
        config = Path(folder, "timed.toml")
        data = f"data_dir = '{data_dir.resolve()}'\n" if data_dir else ""
        config.write_text(f'{data}[models.timed]\nmodel = "{DEFAULT_MODEL}"\ndtype = "{dtype}"\n')
        command = [sys.executable, "-c", MOOT_FROM, str(checkout.resolve()), *JOBS[job]]
        command += ["--config", str(config), "--model", "timed", "--json"]
        began = time.perf_counter()
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        seconds = time.perf_counter() - began
    if done.returncode:
        raise SystemExit(done.stderr)
    usage = json.loads(done.stdout)["usage"]
    tokens = f"{usage['input_tokens']:,} tokens in and {usage['output_tokens']:,} out"
    print(f"{job}, {checkout.name} in {dtype}: {seconds:.0f} s, {tokens}", flush=True)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--dtype", nargs="+", default=["float32"])
    parser.add_argument("--data-dir", type=Path)
    options = parser.parse_args()
    for job in options.jobs:
        before = timed(options.other, job, options.dtype[0], options.data_dir)
        for dtype in options.dtype:
            after = timed(HERE, job, dtype, options.data_dir)
            print(f"  {before / after:.2f} times as fast", flush=True)


if __name__ == "__main__":
    main()
