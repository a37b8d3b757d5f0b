"""Files of labels, as word processors save them."""

import pytest

from moot.settings.labels import from_file_or_text


@pytest.mark.parametrize("space", ["\u00a0", "\u202f", "\u3000"])
def test_any_space_may_follow_the_colon_in_a_file_of_labels(tmp_path, space):
    path = tmp_path / "labels.txt"
    path.write_text(f"-{space}billing:{space}Money owed\nbug{space}:{space}It broke\n", "utf-8")
    assert from_file_or_text(path) == {"billing": "Money owed", "bug": "It broke"}
