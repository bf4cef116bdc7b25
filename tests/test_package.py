"""The top-level names, and what an install says of itself."""

import re
import sys
from pathlib import Path

import pytest

import ebrec_pyg as eb
from ebrec_pyg.errors import MissingExtraError, need

ROOT = Path(__file__).parent.parent


@pytest.mark.parametrize("name", eb.__all__)
def test_a_top_level_name_loads(name):
    assert getattr(eb, name).__name__.rpartition(".")[2] == name


def test_only_the_listed_names_load():
    assert eb.load is eb.models.load is not eb.datasets.load
    with pytest.raises(AttributeError, match="Ebrec"):
        _ = eb.Ebrec


def test_a_missing_extra_names_a_package_that_pip_can_find(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    with pytest.raises(MissingExtraError, match=r"pip install matplotlib$"):
        need("matplotlib.figure", "plots")


def test_the_changelog_and_the_citation_have_this_version():
    assert re.findall(r"^## (\S+)", (ROOT / "CHANGELOG.md").read_text(), re.MULTILINE)[0] == eb.__version__
    assert f"\nversion: {eb.__version__}\n" in (ROOT / "CITATION.cff").read_text()
