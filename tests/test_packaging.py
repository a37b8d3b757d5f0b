import tomllib

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
LISTS = [PROJECT["dependencies"], *PROJECT["optional-dependencies"].values()]
RANGES = {
    canonicalize_name(requirement.name): requirement.specifier
    for lines in LISTS
    for requirement in map(Requirement, lines)
}


def test_versions_that_are_known_to_fail_are_ruled_out():
    assert "2.10.0" not in RANGES["torch"], "it has no torch.cpu.get_capabilities"
    assert "2.11.0" not in RANGES["pydantic"], "its create_model takes no config beside a base"
    assert "2.12.0" not in RANGES["pydantic"], "it drops descriptions from Studio's fields"


def test_the_pinned_versions_are_ones_that_users_can_get():
    lines = (ROOT / "constraints.txt").read_text("utf-8").splitlines()
    pins = dict(line.split("==") for line in lines if "==" in line)
    pins = {canonicalize_name(name): version for name, version in pins.items()}
    checked = pins.keys() & RANGES.keys()
    assert "torch" in checked
    assert [name for name in checked if pins[name] not in RANGES[name]] == []
