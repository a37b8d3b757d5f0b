"""A trained strategy generator: a LoRA adapter, whole weights, or a library of strategies."""

from collections.abc import Collection
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from moot.errors import InputError, require
from moot.files import digest, inside, weights_digest
from moot.learned.trust import check_source, own_weights
from moot.models import Model, resolve
from moot.settings import ModelSettings, Settings
from moot.storage.manifests import read_manifest, write_manifest

MANIFEST = "generator.json"
Kind = Literal["lora", "full", "library"]
BASE_KEYS = {"chat_template", "load_in_4bit"}
"""All that a folder keeps of its base model's table, besides the model."""


class GeneratorManifest(BaseModel):
    kind: Kind
    files: str
    base: dict[str, Any]
    embedder: str
    trained_on: list[str]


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
        self.files = own_weights(folder, manifest.files, whole=self.kind == "full")
        self.base = ModelSettings.parse(manifest.base)
        self.trained_on = set(manifest.trained_on)
        self.fingerprint = weights_digest(self.files)
        self.library = None
        if self.kind == "library":
            require("train", "faiss", "sentence_transformers")
            from moot.learned.cmad.library import Library

            self.library = Library(self.files, self.embedder)
            self.fingerprint = digest([self.fingerprint, self.library.entries])

    def model(self, settings: Settings, first_agent: Model) -> Model | None:
        """The model that writes strategies. A library needs none: it works with any.

        An adapter is served wherever its base model is: by the first agent's model, or else by one
        with a table. Failing both, the base model is embedded.
        """
        if self.kind == "library":
            check_source(self.folder, "embedder", self.embedder, settings)
            return None
        if self.kind == "full":
            return _embedded(self.base.replace(model=f"local:{self.files}"), settings)
        provider, _, weights = str(self.base.model).partition(":")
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
        return base.with_adapter(self.files, "generator")


def _embedded(table: ModelSettings, settings: Settings) -> Model:
    return resolve("generator", settings.replace(models={"generator": table}))


def describe_generator(
    folder: Path, files: Path, kind: Kind, base: Model, trained_on: Collection[str], embedder: str
) -> None:
    """Make `folder` a generator, whose weights or library lie in or below it, in `files`."""
    table: dict[str, Any] = base.settings.model_dump(include=BASE_KEYS, exclude_defaults=True)
    manifest = {
        "kind": kind,
        "files": files.relative_to(folder).as_posix(),
        "base": {"model": f"local:{base.weights}" if base.weights else base.name, **table},
        "embedder": embedder,
        "trained_on": sorted(trained_on),
    }
    write_manifest(folder / MANIFEST, manifest)
