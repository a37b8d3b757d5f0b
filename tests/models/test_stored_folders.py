"""A stored folder chooses no address, key or path outside itself."""

import json
import shutil
from pathlib import Path

import pytest

import moot
from moot.files import inside
from moot.learned.mlc.team import Team
from moot.settings import Settings
from moot.testing import ScriptedModel

ARCHIVE = Path(__file__).parents[1] / "formats" / "version-1.zip"
WEIGHTS = "generator/iteration-1/generator"


@pytest.fixture
def stored(tmp_path):
    shutil.unpack_archive(ARCHIVE, tmp_path)
    shutil.copytree(tmp_path / WEIGHTS, tmp_path / "elsewhere")
    return tmp_path


def edit(path, **changes):
    old = json.loads(path.read_text()) if path.exists() else {}
    path.write_text(json.dumps(old | changes))


def build(stored, name="generator", **settings):
    return moot.build(generator=stored / name, model=ScriptedModel(), **settings)


@pytest.mark.parametrize("relative", ["../x", "a/../../x", "/x", "link/x", "a\0"])
def test_inside_refuses_what_leads_out(tmp_path, relative):
    folder = tmp_path / "folder"
    folder.mkdir()
    (folder / "link").symlink_to(tmp_path)
    assert inside(folder, "a/b") == folder / "a/b"
    with pytest.raises(moot.InputError, match="not inside"):
        inside(folder, relative)


def test_a_generator_chooses_no_address_or_key(stored, server, monkeypatch):
    monkeypatch.setenv("PRIVATE", "hush")
    chosen = {"model": "vllm:x", "base_url": server.url, "api_key_env": "PRIVATE"}
    for base in (chosen, {"model": "openai:x"}, {"model": "local:x", "headers": {"a": "b"}}):
        edit(stored / "generator/generator.json", base=base)
        with pytest.raises(moot.InputError, match="may not choose"):
            build(stored).invoke({"question": "?"})
    assert server.requests == []


def test_files_lie_inside(stored):
    for files in ("../elsewhere", str(stored / "elsewhere")):
        edit(stored / "generator/generator.json", files=files)
        edit(stored / "team/team.json", files=files)
        with pytest.raises(moot.InputError, match="not inside"):
            build(stored)
        with pytest.raises(moot.InputError, match="not inside"):
            Team(stored / "team")


def test_a_teams_adapter_lies_inside(stored):
    edit(stored / "team/team.json", members=[{"model": "small", "adapter": "../../elsewhere"}])
    with pytest.raises(moot.InputError, match="not inside"):
        Team(stored / "team")


def test_no_file_is_a_link_to_elsewhere(stored):
    weights = stored / WEIGHTS / "adapter_model.safetensors"
    weights.unlink()
    weights.symlink_to(stored / "elsewhere" / weights.name)
    with pytest.raises(moot.InputError, match="no links"):
        build(stored)


def test_the_folder_itself_may_be_a_link(stored):
    (stored / "link").symlink_to(stored / "generator")
    build(stored, "link")


@pytest.mark.parametrize(
    ("name", "entries"),
    [
        ("model.safetensors.index.json", {"weight_map": {"w": "../../../elsewhere/w.safetensors"}}),
        ("tokenizer_config.json", {"tokenizer_file": "../t.json"}),
        ("adapter_config.json", {"peft_type": "XLORA"}),
    ],
)
def test_no_config_leads_a_loader_elsewhere(stored, name, entries):
    edit(stored / WEIGHTS / name, **entries)
    with pytest.raises(moot.InputError, match=r"not inside|from elsewhere"):
        build(stored)


def test_whole_weights_bring_no_adapter_config(stored):
    edit(stored / "generator/generator.json", kind="full")
    with pytest.raises(moot.InputError, match="from elsewhere"):
        build(stored)


def test_another_folder_is_used_only_if_the_user_names_it(stored):
    elsewhere = str(stored / "elsewhere")
    named = {"models": {"mine": {"model": f"local:{elsewhere}/"}}}
    edit(stored / "generator/generator.json", base={"model": f"local:{elsewhere}"})
    edit(stored / "library/generator.json", embedder=elsewhere)
    edit(stored / "team/team.json", embedder=elsewhere)
    for name in ("generator", "library"):
        with pytest.raises(moot.InputError, match="name it yourself"):
            build(stored, name)
        build(stored, name, **named)
    with pytest.raises(moot.InputError, match="name it yourself"):
        Team(stored / "team", Settings())
    Team(stored / "team", Settings.parse(named))
