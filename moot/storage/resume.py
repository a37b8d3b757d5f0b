"""Resuming a run: one writer at a time, the defaults that it began with, and no other settings."""

import errno
import json
import shutil
import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock, Timeout

from moot.errors import InputError, MootError
from moot.files import digest
from moot.plugins import describe_function
from moot.prompts import Prompts
from moot.records import Problem
from moot.settings import GridSettings, RunSettings, Settings, Tag, tagged
from moot.settings.debate import PAPER
from moot.storage import migrations
from moot.storage.functions import Digests, digests_of
from moot.storage.manifests import (
    DEFAULTS,
    MANIFEST,
    RunDefaults,
    RunManifest,
    read_run,
    write_manifest,
)
from moot.storage.rows import LOG, read_rows

PACKAGES = ("moot", "langgraph", "langchain-core", "math-verify", "torch", "transformers", "trl")
OUT_OF_ROOM = (errno.ENOSPC, errno.EFBIG, errno.EDQUOT)
KEPT_ON_RESUME = {"functions", "reader", "by_cost", "alike", "has_baseline"}
"""The fields of a manifest that say how the run began."""

S = TypeVar("S", bound=Settings)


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
    try:
        with held:
            yield
    except OSError as error:
        if error.errno not in OUT_OF_ROOM:
            raise
        raise MootError(
            f"Cannot write to {folder}: {error.strerror}. Make room, and the same command resumes."
        ) from None


@dataclass(frozen=True)
class Fingerprints:
    """What a run's results depend on, besides its settings and its data."""

    parts: Mapping[str, Any] = field(default_factory=dict)
    """The models, prompts, tools and trained parts, each by its content."""
    conditions: Mapping[str, Any] = field(default_factory=dict)
    unsent_templates: Collection[str] = ()
    """These may be edited, since the run never sends them."""
    aliases: Mapping[str, str] = field(default_factory=dict)


class RunFolder:
    """A folder for a run. Making one checks that the folder holds no other run.

    Raising `limit` extends an evaluation or a comparison, and the settings in `may_change` may
    differ too. `recorded_settings` are what to record and compare, if not all of them.
    """

    def __init__(
        self,
        folder: Path,
        kind: str,
        settings: RunSettings,
        problems: Sequence[Problem],
        fingerprints: Fingerprints | None = None,
        *,
        recorded_settings: Mapping[str, Any] | None = None,
        may_change: Collection[str] = (),
    ) -> None:
        self.folder, self._settings, self._problems = folder, settings, problems
        self._fingerprints = fingerprints = fingerprints or Fingerprints()
        content = {
            "settings": recorded_settings or recorded(settings),
            "fingerprints": {**fingerprints.parts, "data": data_fingerprint(problems)},
            "data": settings.data_name,
            "by_preset": list(settings.by_preset()),
            "conditions": fingerprints.conditions,
            "aliases": fingerprints.aliases,
        }
        self.earlier = read_run(folder) if holds_work(folder) else None
        """The manifest of the run that is being resumed, if one is."""
        if self.earlier:
            content |= self.earlier.model_dump(include=KEPT_ON_RESUME)
        content = json.loads(json.dumps(content, default=repr))
        self.manifest = RunManifest(
            kind=kind, questions=len(problems), packages=_packages(), **content
        )
        if self.earlier:
            self._refuse_another_run(self.earlier, may_change)

    def record(self) -> None:
        """Write the manifest. Call this again after the work.

        What a function of the user's has changed meanwhile is its own state, such as a counter,
        and is not compared on resume.
        """
        known = self.manifest.functions
        for name, now in self._functions().items():
            before = known.get(name, now)
            known[name] = {key: was for key, was in before.items() if now.get(key) == was}
        if not (self.folder / MANIFEST).exists():
            prompts = Prompts(pinned=self._settings.pinned_prompts).built_in
            defaults = defaults_of(type(self._settings))
            beginning = RunDefaults(defaults=defaults, prompts=prompts, paper=PAPER)
            write_manifest(self.folder / DEFAULTS, beginning.model_dump())
        self.manifest.write(self.folder)

    def _refuse_another_run(self, earlier: RunManifest, may_change: Collection[str]) -> None:
        misread = None
        if earlier.kind != self.manifest.kind:
            changes = [f"`moot {earlier.kind}` made it"]
        elif earlier.replayed is not None:
            changes = ["`moot replay` made it"]
        else:
            old, now = self._settings_then(earlier, may_change), self.manifest.settings
            has_grown = earlier.kind in ("eval", "compare") and _grew(old, now)
            is_same_data = self._is_same_data(earlier, has_grown)
            if is_same_data and has_grown:
                old["limit"] = now["limit"]
            changes = list(_differences(old, now))
            # Another sample has other questions, so that alone is reported.
            if not is_same_data and all(old.get(k) == now.get(k) for k in tagged(Tag.SAMPLE)):
                bare = [replace(problem, documents=()) for problem in self._problems]
                misread = migrations.why_data_differs(earlier.loader, self._was_read(earlier, bare))
                changes.append(misread or "the data changed")
            changes += self._other_parts(earlier)
            changes = changes or list(self._other_functions(earlier))
        if changes:
            way = "Choose" if misread else "Use the earlier settings to resume it, or choose"
            raise InputError(
                f"{self.folder} holds a different run: {'; '.join(changes)}. Nothing was changed. "
                f"{way} another --out, with --cache set to this run's store of calls "
                f"({self._settings.cache or self.folder}), so that no call is paid for twice."
            )

    def _settings_then(self, earlier: RunManifest, may_change: Collection[str]) -> dict[str, Any]:
        """A setting that the run did not record had the default of its day."""
        now = self.manifest.settings
        defaults = defaults_of(type(self._settings)) | RunDefaults.of(self.folder).defaults
        old = {name: defaults.get(name) for name in now} | earlier.settings
        return old | {name: now[name] for name in (*may_change, *earlier.unrecorded)}

    def _is_same_data(self, earlier: RunManifest, has_grown: bool) -> bool:
        now = self.manifest.fingerprints["data"]
        if has_grown:
            now = data_fingerprint(self._problems[: earlier.questions])
        if now == earlier.fingerprints["data"]:
            return True
        return earlier.kind in ("eval", "compare") and self._was_read(earlier, self._problems)

    def _was_read(self, earlier: RunManifest, problems: Sequence[Problem]) -> bool:
        """Whether these problems match the stored fingerprint, as the run's loader read them."""
        count = earlier.questions if self._settings.limit else None
        readings = migrations.earlier_readings(earlier.loader, problems, self.folder)
        return any(
            data_fingerprint(one[:count]) == earlier.fingerprints["data"] for one in readings
        )

    def _other_parts(self, earlier: RunManifest) -> Iterator[str]:
        apart = {"data": None, "prompts": None}
        yield from _differences(earlier.fingerprints | apart, self.manifest.fingerprints | apart)
        for name, before in earlier.conditions.items():
            if (now := self.manifest.conditions.get(name, before)) != before:
                yield _change(name, before, now)
        prompts = self.manifest.fingerprints.get("prompts", {})
        for name, before in earlier.fingerprints.get("prompts", {}).items():
            if before != prompts.get(name) and name not in self._fingerprints.unsent_templates:
                yield f"the prompt {name} changed"

    def _other_functions(self, earlier: RunManifest) -> Iterator[str]:
        for name, now in self._functions().items():
            before = earlier.functions.get(name, dict.fromkeys(now.keys() - {"(source)"}))
            if changed := sorted(key for key, was in before.items() if was and was != now.get(key)):
                which = ", ".join(changed)
                yield f"the {name} has other arguments or code than before ({which:.100})"
            elif unknown := sorted(key for key, was in before.items() if was is None):
                warnings.warn(
                    f"Moot cannot compare what the {name} holds ({', '.join(unknown):.100}) with "
                    f"what it held when {self.folder} began, and takes it to be the same.",
                    stacklevel=1,
                )

    def _functions(self) -> dict[str, Digests]:
        recorded = (
            (name, value) for name, value in self._settings if name in self.manifest.settings
        )
        return {name: digests_of(value) for name, value in recorded if callable(value)}


def holds_work(folder: Path) -> bool:
    """A run that never finished a question, say for a mistyped model, may be replaced."""
    if not (folder / MANIFEST).exists():
        if (folder / LOG).exists():
            raise InputError(f"{folder} has a {LOG} but no {MANIFEST}. Use another --out.")
        return False
    read_run(folder)  # Raises if the manifest is damaged or too new.
    return any(not row["error"] for log in folder.rglob(LOG) for row in read_rows(log.parent))


def recorded(settings: Settings) -> dict[str, Any]:
    """The settings that results depend on, as plain data. No address or key is among them."""
    values = {name: value for name, value in settings if name not in tagged(Tag.UNRECORDED)}
    values |= settings.by_preset()
    for name, value in values.items():
        if callable(value) or (isinstance(value, str) and ".py:" in value):
            values[name] = describe_function(value)
    return values


def data_fingerprint(problems: Sequence[Problem]) -> str:
    def content(problem: Problem) -> dict[str, Any]:
        fields = asdict(problem)
        del fields["metadata"]  # It cannot change a grade.
        if not problem.also_right:
            del fields["also_right"]
        return fields

    return digest([digest(content(problem)) for problem in problems])


def defaults_of(kind: type[Settings]) -> dict[str, Any]:
    fields = kind.model_fields.items()
    unrecorded = set(tagged(Tag.UNRECORDED)) - {"model"}
    defaults = {n: f.default for n, f in fields if n not in unrecorded and not f.is_required()}
    return dict(json.loads(json.dumps(defaults)))


def with_run_defaults(settings: S, folder: Path) -> S:
    """The settings, with the defaults and prompts that the folder's run began with."""
    if not (folder / MANIFEST).exists():
        return settings
    run = read_run(folder).settings
    internal = {name: run[name] for name in tagged(Tag.INTERNAL) if name in run}
    settings = migrations.for_resuming(settings, internal, run, lambda: holds_work(folder))
    return _restore_defaults(RunDefaults.of(folder), settings)


def with_grid_defaults(settings: GridSettings, folder: Path) -> GridSettings:
    """A grid's new cells run as its first did, or its table would average unlike runs."""
    first = min(folder.rglob(DEFAULTS), key=lambda path: path.stat().st_mtime, default=None)
    if first is None:
        return settings
    if not (folder / DEFAULTS).exists():
        shutil.copy(first, folder / DEFAULTS)
    beginning = RunDefaults.of(folder)
    if not (settings.arms or settings.methods):  # There, a method would replace the usual rows.
        del beginning.defaults["method"]
    return _restore_defaults(beginning, settings)


def _restore_defaults(beginning: RunDefaults, settings: S) -> S:
    """Give each setting that the user left unset the default that it had then."""
    then = beginning.defaults | settings.paper_overrides(**beginning.paper)
    today = defaults_of(type(settings)) | settings.paper_overrides(**PAPER)
    changed = {
        name: value
        for name, value in then.items()
        if today.get(name, value) != value and name not in settings.model_fields_set
    }
    if type(settings).model_fields["method"].annotation is not Any:  # A trainer has only one.
        changed.pop("method", None)
    if settings.team or (settings.policy and not getattr(settings, "methods", None)):
        changed.pop("model", None)  # These name their own.
    return settings.replace(**changed, pinned_prompts=beginning.prompts)


def _grew(old: Mapping[str, Any], new: Mapping[str, Any]) -> bool:
    return 0 < (old.get("limit") or 0) < (new.get("limit") or 0)


def _differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[str]:
    for key in dict.fromkeys([*old, *new]):
        before, now = old.get(key), new.get(key)
        if isinstance(before, dict) and isinstance(now, dict):
            yield from _differences(before, now)
        elif before != now:
            yield _change(key, before, now)


def _change(name: str, before: Any, now: Any) -> str:
    return f"{name} was {json.dumps(before)} and is now {json.dumps(now)}"


def _packages() -> dict[str, str]:
    versions = {}
    for package in PACKAGES:
        with suppress(PackageNotFoundError):
            versions[package] = version(package)
    return versions
