"""A run's folder: one writer at a time, and no resuming under other settings."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from moot.errors import InputError
from moot.files import digest, read_lines, read_manifest, write_manifest
from moot.plugins import describe_function
from moot.records import Problem
from moot.settings import UNFINGERPRINTED, RunSettings

MANIFEST = "run.json"
SAMPLING = ("split", "limit", "data_seed")
PACKAGES = ("moot", "langgraph", "langchain-core", "math-verify", "torch", "transformers", "trl")


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """The operating system holds the lock, so that a killed run leaves none behind."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / ".lock", thread_local=False)
        held = lock.acquire(timeout=0)
    except Timeout:
        raise InputError(
            f"Another process is writing {folder}. Wait for it, or choose another --out."
        ) from None
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}.") from None
    with held:
        yield


def claim(
    folder: Path,
    kind: str,
    settings: Mapping[str, Any],
    fingerprints: Mapping[str, Any],
    problems: Sequence[Problem],
    free: Collection[str] = (),
) -> dict[str, Any]:
    """The manifest of a run, after checking that the folder holds no other run.

    A larger `limit` is no other run: it extends an evaluation or a comparison. The settings
    named in `free` may differ too.
    """
    fingerprints = {**fingerprints, "data": _data_fingerprint(problems)}
    manifest = json.loads(json.dumps({"settings": settings, "fingerprints": fingerprints}))
    if holds_work(folder):
        old = read_run(folder)
        extended = _data_fingerprint(problems[: old["questions"]]) == old["fingerprints"]["data"]
        if kind in ("eval", "compare") and extended and _grew(old["settings"], settings):
            old["settings"]["limit"] = settings["limit"]
            old["fingerprints"]["data"] = fingerprints["data"]
        old["settings"] |= {name: manifest["settings"][name] for name in free}
        if any(old["settings"].get(key) != settings.get(key) for key in SAMPLING):
            old["fingerprints"]["data"] = fingerprints["data"]  # Another sample, of the same data.
        changes = list(_changes({key: old[key] for key in manifest}, manifest))
        if old["kind"] != kind:
            changes = [f"`moot {old['kind']}` made it"]
        if changes:
            raise InputError(
                f"{folder} holds a different run: {'; '.join(changes)}. Nothing was changed. "
                "Use the earlier settings to resume it, or choose another --out, with "
                "--cache set to this run's store of calls to reuse them."
            )
    return {"kind": kind, **manifest, "questions": len(problems), "packages": _packages()}


def record(folder: Path, manifest: Mapping[str, Any], **facts: Any) -> None:
    """Write a run's manifest, with facts that may change between resumptions."""
    write_manifest(folder / MANIFEST, {**manifest, **facts})


def holds_work(folder: Path) -> bool:
    """A run that never finished a question, say for a mistyped model, may be replaced."""
    if not (folder / MANIFEST).exists():
        if (folder / "results.jsonl").exists():
            raise InputError(f"{folder} has a results.jsonl but no {MANIFEST}. Use another --out.")
        return False
    read_run(folder)
    rows = (row for log in folder.rglob("results.jsonl") for row in read_lines(log))
    return any(not row["error"] for row in rows)


def read_run(folder: Path) -> dict[str, Any]:
    if not (folder / MANIFEST).is_file():
        raise InputError(f"{folder} is not a run's folder: it has no {MANIFEST}.")
    return read_manifest(folder / MANIFEST)


def recorded(settings: RunSettings) -> dict[str, Any]:
    """The settings that results depend on, as plain data. No address or key is among them."""
    values = {name: value for name, value in settings if name not in UNFINGERPRINTED}
    for name, value in values.items():
        if callable(value) or (isinstance(value, str) and ".py:" in value):
            values[name] = describe_function(value)
    return values


def _grew(old: Mapping[str, Any], new: Mapping[str, Any]) -> bool:
    return 0 < (old["limit"] or 0) < (new["limit"] or 0)


def _changes(old: Mapping[str, Any], new: Mapping[str, Any], path: str = "") -> Iterator[str]:
    for key in dict.fromkeys([*old, *new]):
        before, now = old.get(key), new.get(key)
        if before == now or (key not in old and path in ("settings.", "prompts.")):
            continue  # A later release may add settings and prompts.
        if isinstance(before, dict) and isinstance(now, dict):
            yield from _changes(before, now, f"{key}.")
        elif path == "prompts.":
            yield f"the prompt {key} changed"
        elif key == "data":
            yield "the data changed"
        else:
            yield f"{key} was {json.dumps(before)} and is now {json.dumps(now)}"


def _data_fingerprint(problems: Sequence[Problem]) -> str:
    def content(problem: Problem) -> dict[str, Any]:
        """Without what cannot change a grade, so that the release's fingerprints still hold."""
        fields = asdict(problem)
        del fields["metadata"]
        if not problem.also_right:
            del fields["also_right"]
        return fields

    return digest([digest(content(problem)) for problem in problems])


def _packages() -> dict[str, str]:
    versions = {}
    for package in PACKAGES:
        with suppress(PackageNotFoundError):
            versions[package] = version(package)
    return versions
