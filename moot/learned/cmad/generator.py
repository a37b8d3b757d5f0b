"""A trained strategy generator: a LoRA adapter, whole weights, or a library of strategies."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from moot.errors import InputError, require
from moot.files import digest, inside, weights_digest
from moot.learned.cmad.library import Library, Strategy
from moot.learned.trust import check_source, own_weights
from moot.models import Model, resolve
from moot.settings import ModelSettings, Settings
from moot.storage.manifests import read_manifest, write_manifest

MANIFEST = "generator.json"
Kind = Literal["lora", "full", "library", "untrained"]
BASE_KEYS = {"chat_template", "load_in_4bit"}
"""All that a folder keeps of its base model's table, besides the model."""


class GeneratorManifest(BaseModel):
    kind: Kind
    files: str
    base: dict[str, Any]
    embedder: str
    trained_on: list[str]
    strategies: list[Strategy] = []
    """Those that were found to help. Algorithm 1 names none."""


class Generator:
    """A trained generator's folder, checked and opened."""

    def __init__(self, folder: Path) -> None:
        if not (folder / MANIFEST).is_file():
            if swept := sorted(str(path.parent) for path in folder.glob(f"tau-*/{MANIFEST}")):
                raise InputError(f"{folder} holds a sweep. Give one of: {', '.join(swept)}.")
            raise InputError(
                f"{folder} holds no trained generator. Give the folder of a finished "
                "`moot train cmad`, or a model as provider:name."
            )
        manifest = read_manifest(inside(folder, MANIFEST), GeneratorManifest)
        if chosen := sorted(manifest.base.keys() - {"model", *BASE_KEYS}):
            raise InputError(
                f"{folder / MANIFEST} sets {', '.join(chosen)} for its base model, which a stored "
                "folder may not choose. Remove that, or use a [models.NAME] table of your own."
            )
        self.folder, self.kind, self.embedder = folder, manifest.kind, manifest.embedder
        self.strategies, self.trained_on = manifest.strategies, set(manifest.trained_on)
        self.base = ModelSettings.parse(manifest.base)
        is_indexed = self.kind == "library" and (
            not self.strategies or any(strategy.neighbours for strategy in self.strategies)
        )
        self.files = inside(folder, manifest.files)
        if is_indexed or self.kind in ("lora", "full"):
            own_weights(folder, manifest.files, whole=self.kind == "full")
        self.fingerprint = weights_digest(self.files)
        self.library = None
        if is_indexed:
            require("train", "faiss", "sentence_transformers")
            self.library = Library(self.files, self.embedder)
            self.fingerprint = digest([self.fingerprint, self.library.entries])
        if self.strategies:
            self.fingerprint = digest([self.fingerprint, list(map(str, self.strategies))])

    def model(self, settings: Settings, first_agent: Model) -> Model | None:
        """The model that writes strategies. A library needs none: it works with any.

        An adapter is served wherever its base model is: by the first agent's model, or else by one
        with a table. Failing both, the base model is embedded.
        """
        if self.kind == "library":
            if self.library:
                check_source(self.folder, "embedder", self.embedder, settings)
            return None
        if self.kind == "full":
            return _embedded(self.base.replace(model=f"local:{self.files}"), settings)
        provider, _, weights = str(self.base.model).partition(":")
        if provider != "local" and self.kind == "untrained":
            return None  # It was the first agent's.
        if provider != "local":
            raise InputError(
                f"{self.folder / MANIFEST} names a service as its base model, which a stored "
                "folder may not choose. Moot writes local:NAME there."
            )
        served = (f"vllm:{weights}", f"local:{weights}")
        tables = [name for name, table in settings.models.items() if table.model in served]
        if first_agent.weights == weights:
            base = first_agent
        elif tables:
            base = resolve(tables[0], settings)
        else:
            check_source(self.folder, "base model", weights, settings)
            base = _embedded(self.base, settings)
        return base if self.kind == "untrained" else base.with_adapter(self.files, "generator")


def _embedded(table: ModelSettings, settings: Settings) -> Model:
    return resolve("generator", settings.replace(models={"generator": table}))


def describe_generator(
    folder: Path,
    kind: Kind,
    base: Model,
    trained_on: Collection[str],
    embedder: str,
    strategies: Sequence[Strategy] = (),
) -> None:
    """Make `folder`, which holds any weights or index, a generator."""
    table: dict[str, Any] = base.settings.model_dump(include=BASE_KEYS, exclude_defaults=True)
    manifest = {
        "kind": kind,
        "files": ".",
        "base": {"model": f"local:{base.weights}" if base.weights else base.name, **table},
        "embedder": embedder,
        "trained_on": sorted(trained_on),
        "strategies": [strategy.model_dump() for strategy in strategies],
    }
    write_manifest(folder / MANIFEST, manifest)


def serve_from(generator: Path, folder: Path) -> None:
    """Make a run's folder stand for a generator that lies below it."""
    manifest = read_manifest(generator / MANIFEST, GeneratorManifest).model_dump()
    write_manifest(
        folder / MANIFEST, manifest | {"files": generator.relative_to(folder).as_posix()}
    )
