"""What the library raises on purpose. The command line prints these without a traceback."""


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


class DataWarning(UserWarning):
    """The input is usable, but probably not what was meant."""
