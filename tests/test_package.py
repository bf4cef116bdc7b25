"""The top-level names, and what an install says of itself."""

import ast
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


def test_nothing_private_is_imported_from_another_package():
    imported = [
        f"{getattr(node, 'module', '')}.{alias.name}"
        for file in (ROOT / "ebrec_pyg").rglob("*.py")
        for node in ast.walk(ast.parse(file.read_bytes()))
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
    ]
    assert "scipy.sparse" in imported
    assert not [name for name in imported if re.search(r"\._[a-z]", name) and "ebrec_pyg" not in name]


def test_the_changelog_and_the_citation_have_this_version():
    assert re.findall(r"^## (\S+)", (ROOT / "CHANGELOG.md").read_text(), re.MULTILINE)[0] == eb.__version__
    assert f"\nversion: {eb.__version__}\n" in (ROOT / "CITATION.cff").read_text()
