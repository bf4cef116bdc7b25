"""Hyper-parameters that are checked on construction and can be written as JSON."""

from difflib import get_close_matches
from typing import Annotated, Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ebrec_pyg.errors import InputError
from ebrec_pyg.transforms.naming import describe_transform

Share = Annotated[float, Field(ge=0, lt=1)]

_CLASSES: dict[str, Any] = {}


class Settings(BaseModel):
    """A subclass's annotated class attributes are its constructor's keyword arguments."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, arbitrary_types_allowed=True)

    presets: ClassVar[dict[str, dict[str, Any]]] = {}
    search_space: ClassVar[dict[str, Any]] = {}
    """What `tune` searches: for each setting, a `Range` or a list of choices."""

    def __init__(self, /, **settings: Any) -> None:
        try:
            super().__init__(**settings)
        except ValidationError as error:
            causes = "; ".join(self._cause(detail) for detail in error.errors())
            raise InputError(f"{type(self).__name__}: {causes}.") from None

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        _CLASSES[cls._saved_name().lower()] = cls

    @classmethod
    def _saved_name(cls) -> str:
        """Someone's own `LightGCN` goes by its module too, or it would stand in for the library's."""
        namesake = _CLASSES.get(cls.__name__.lower(), cls)
        is_taken = namesake.__module__ != cls.__module__ and namesake.__module__.startswith("ebrec_pyg.")
        return f"{cls.__module__}.{cls.__name__}" if is_taken else cls.__name__

    @classmethod
    def preset(cls, name: str, **changes: Any) -> Self:
        """The model with the settings for a data set, its authors' or tuned here, and any changes."""
        if name.lower() not in cls.presets:
            raise InputError(
                f"{cls.__name__} has no preset {name!r}; it has {', '.join(cls.presets) or 'none'}."
            )
        return cls(**(cls.presets[name.lower()] | changes))

    def with_settings(self, **changes: Any) -> Self:
        """A new, unfitted model with these settings changed."""
        return type(self)(**({name: getattr(self, name) for name in self.model_fields_set} | changes))

    def describe(self) -> dict[str, Any]:
        """The class's name and every setting, as JSON data. `from_description` reverses it."""
        return {"model": self._saved_name(), "settings": {name: _described(value) for name, value in self}}

    @classmethod
    def _cause(cls, detail: Any) -> str:
        if not detail["loc"]:
            return str(detail["ctx"]["error"])
        name = detail["loc"][0]
        if detail["type"] == "extra_forbidden":
            options = get_close_matches(name, cls.model_fields) or cls.model_fields
            return f"there is no setting {name!r}; try {', '.join(options)}"
        return f"{name}={detail['input']!r}: {detail['msg'].removeprefix('Value error, ')}"


def model_class(name: str) -> Any:
    """The model with this name in any letter case, among the library's and those that were imported."""
    models = {key: cls for key, cls in _CLASSES.items() if not cls.__abstractmethods__}
    if name.lower() not in models:
        known = ", ".join(sorted(models))
        raise InputError(f"There is no model {name!r}; there are {known}. Import a class of your own first.")
    return models[name.lower()]


def from_text(name: str, preset: str | None, settings: dict[str, str], **further: Any) -> Any:
    """A model as a command line spells it, where `none` stands for `None`."""
    changes = {key: None if text.lower() == "none" else text for key, text in settings.items()} | further
    kind = model_class(name)
    return kind.preset(preset, **changes) if preset is not None else kind(**changes)


def from_description(description: dict[str, Any]) -> Any:
    """Only classes that are already imported can be built, so a description cannot name code to run."""
    name, settings = description.get("model"), description.get("settings")
    if not isinstance(name, str) or not isinstance(settings, dict):
        raise InputError("A model's description holds its name in 'model' and a mapping in 'settings'.")
    return model_class(name)(**settings)


def as_model(value: Any) -> Any:
    """For a setting that holds a model: from one, its name or its description."""
    if isinstance(value, str):
        return model_class(value.strip())()
    return from_description(value) if isinstance(value, dict) else value


def _described(value: Any) -> Any:
    if isinstance(value, Settings):
        return value.describe()
    if isinstance(value, list | tuple):
        return [_described(part) for part in value]
    return describe_transform(value) if callable(value) else value
