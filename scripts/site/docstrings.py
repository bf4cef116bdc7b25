"""A Griffe extension: formulas become MathML, and each model gets a table of its settings."""

import re
from inspect import cleandoc
from typing import Any

import griffe
from latex2mathml.converter import convert

from ebrec_pyg import models

_INLINE = re.compile(r":math:`(.+?)`", re.DOTALL)
_BLOCK = re.compile(r"^\.\. math::\s*(.+?)(?=\n\n|\Z)", re.DOTALL | re.MULTILINE)
_ARGS = re.compile(r"^Args:\n(?: +.*\n?)+", re.MULTILINE)


class Docstrings(griffe.Extension):
    def on_instance(self, *, obj: griffe.Object, **_: Any) -> None:
        if obj.docstring:
            text = _BLOCK.sub(lambda found: convert(found[1], display="block"), obj.docstring.value)
            obj.docstring.value = _INLINE.sub(lambda found: convert(found[1]), text)

    def on_class_members(self, *, cls: griffe.Class, **_: Any) -> None:
        kind = getattr(models, cls.name, object)
        if issubclass(kind, models.Recommender) and not kind.__abstractmethods__:
            cls.docstring.value = f"{_ARGS.sub('', cls.docstring.value)}\n\n{_settings(kind)}"
            cls.members.clear()  # The rest is the same for every model, or for those who write one.


def _settings(kind: type[models.Recommender]) -> str:
    meanings = _meanings(kind)
    lines = ["| setting | default | meaning | `tune` searches |", "| --- " * 4 + "|"]
    for name, default in kind():
        searched = f"`{kind.search_space[name]}`" if name in kind.search_space else ""
        lines.append(f"| `{name}` | `{_shown(default)}` | {meanings.get(name, '')} | {searched} |")
    for name, changes in kind.presets.items():
        listed = ", ".join(f"`{setting}={_shown(value)}`" for setting, value in changes.items())
        lines.append(f'\n`preset("{name}")`: {listed or "the defaults"}.')
    return "\n".join(lines)


def _meanings(kind: type) -> dict[str, str]:
    """From the `Args` of the class and its bases. One entry can name several settings."""
    return {
        name: " ".join(meaning.split())
        for base in reversed(kind.__mro__)
        for section in _ARGS.findall(cleandoc(base.__doc__ or ""))
        for names, meaning in re.findall(r"^ {4}(\w[\w, ]*): (.*(?:\n {8}.*)*)", section, re.MULTILINE)
        for name in names.split(", ")
    }


def _shown(value: Any) -> str:
    """A model as a setting shows only what differs from its defaults."""
    if not isinstance(value, models.Recommender):
        return repr(value)
    changes = ", ".join(f"{name}={setting!r}" for name, setting in value if name in value.model_fields_set)
    return f"{type(value).__name__}({changes})"
