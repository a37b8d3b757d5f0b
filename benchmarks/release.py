"""The embedded model in this checkout against another checkout's, such as a release's.

git worktree add ../release 544bd9e
python benchmarks/release.py ../release [--jobs demo replies debates] [--dtype float32 int8]
    [--model local:ID] [--no-bfloat16] [--data-dir DIR]

The jobs are `make demo`'s debate, three replies of 32 tokens to its question, and 16 debates on
SVAMP's training split. Each is a whole command, loading included. The other checkout runs in the
first dtype. The two may write different replies, so their tokens are given too. Memory is the peak
resident size, as Linux counts it.
"""

import argparse
import json
import os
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
    "replies": ["ask", DEMO, "--method", "self-consistency", "--samples=3", "--max-tokens=32"],
    "debates": [
        *("eval", "svamp", "--split", "train", "--limit", "16", "--data-seed", "1"),
        *("--method", "debate", "--concurrency", "48", "--out", "run"),
    ],
}
MOOT_FROM = "import sys; sys.path.insert(0, sys.argv.pop(1)); from moot.cli import main; main()"
WITHOUT_BFLOAT16 = (
    "import moot.models.embedded, torch; "
    "features = {**torch.cpu.get_capabilities(), 'avx512_bf16': False, 'amx_bf16': False}; "
    "torch.cpu.get_capabilities = lambda: features; main()"
)


def timed(checkout: Path, job: str, dtype: str, options: argparse.Namespace) -> float:
    script = MOOT_FROM.replace("main()", WITHOUT_BFLOAT16) if options.no_bfloat16 else MOOT_FROM
    with TemporaryDirectory() as folder:
        config = Path(folder, "timed.toml")
        data = f"data_dir = '{options.data_dir.resolve()}'\n" if options.data_dir else ""
        config.write_text(f'{data}[models.timed]\nmodel = "{options.model}"\ndtype = "{dtype}"\n')
        command = [sys.executable, "-c", script, str(checkout.resolve()), *JOBS[job]]
        command += ["--config", str(config), "--model", "timed", "--json"]
        output, log = Path(folder, "output"), Path(folder, "log")
        began = time.perf_counter()
        with output.open("w") as stdout, log.open("w") as stderr:
            process = subprocess.Popen(command, cwd=folder, stdout=stdout, stderr=stderr)
            _, status, used = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        if status:
            raise SystemExit(log.read_text())
        usage = json.loads(output.read_text())["usage"]
    tokens = f"{usage['input_tokens']:,} tokens in and {usage['output_tokens']:,} out"
    memory = f"{used.ru_maxrss * 1024 / 1e9:.1f} GB at most"
    print(f"{job}, {checkout.name} in {dtype}: {seconds:.0f} s, {memory}, {tokens}", flush=True)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--dtype", nargs="+", default=["float32"])
    parser.add_argument("--data-dir", type=Path)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--no-bfloat16", action="store_true", help="hide the CPU's instructions")
    options = parser.parse_args()
    for job in options.jobs:
        before = timed(options.other, job, options.dtype[0], options)
        for dtype in options.dtype:
            after = timed(HERE, job, dtype, options)
            print(f"  {before / after:.2f} times as fast", flush=True)


if __name__ == "__main__":
    main()
