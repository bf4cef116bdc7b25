"""What the library raises on purpose. The command line prints these without a traceback."""

from importlib import import_module
from types import ModuleType


class EbrecError(Exception):
    """The base of every error below."""


class InputError(EbrecError, ValueError):
    """A table, file, setting or argument cannot be used."""


class NotFittedError(EbrecError, RuntimeError):
    """A model was used before `fit`."""


class DivergenceError(EbrecError, RuntimeError):
    """Training produced a loss or a weight that is not finite."""


class DownloadError(EbrecError, OSError):
    """A public data set could not be fetched and verified."""


class MissingExtraError(EbrecError, ImportError):
    """A call needs a package that is not installed."""


class DataWarning(UserWarning):
    """The input is usable, but probably not what was meant."""


def need(module: str, extra: str) -> ModuleType:
    """Import a module that comes with one of the extras."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        # The command names the package itself, so it works however this library was installed.
        package = module.partition(".")[0]
        message = f"This needs {package}, which comes with ebrec_pyg[{extra}]. Run: pip install {package}"
        raise MissingExtraError(message) from error
