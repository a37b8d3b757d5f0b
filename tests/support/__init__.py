"""What the tests share."""

import socket
import sys
import time
from pathlib import Path

ROOT = Path(__file__).parents[2]
TINY = "local:HuggingFaceTB/SmolLM2-135M-Instruct"
MOOT = [sys.executable, "-m", "moot"]


def says(*answers):
    return [f"The answer is {answer}." for answer in answers]


def sums(count):
    return [{"question": f"What is {n} plus 2?", "gold": str(n + 2)} for n in range(count)]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
