"""Errors that the user can act on. Any other exception is a bug in Funduscope."""

from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import ValidationError

_EXTRA_OF_MODULE = {
    "torch": "train",
    "torchvision": "train",
    "timm": "train",
    "safetensors": "train",
    "onnxscript": "train",
    "tensorboard": "train",
}


class FunduscopeError(Exception):
    """Something the user can put right. The message is one line: the subject, then the cause."""


class UnreadablePhotoError(FunduscopeError):
    """A file that is not a whole picture in a supported format.

    It is `harmless` if it is known to hold no fundus photograph, and so can hide no disease.
    """

    def __init__(self, name: str, cause: str, harmless: bool = False) -> None:
        super().__init__(f"{name}: {cause}")
        self.name = name
        self.cause = cause
        self.harmless = harmless


class BundleError(FunduscopeError):
    """A bundle that is missing, damaged or made for another version."""


class BackendError(FunduscopeError):
    """A backend that cannot run here, or whose answers cannot be trusted."""


class DataError(FunduscopeError):
    """A label file or data set that cannot be used as it is."""


class RecordsError(FunduscopeError):
    """Something that cannot be stored in the clinic's records, or read from them."""


class DamagedError(RecordsError):
    """A stored record that can no longer be read."""


class StaleError(RecordsError):
    """A change that was refused, because what the caller saw is no longer what is stored."""


class UnwritableError(RecordsError):
    """The records can be read, but their disk takes no more."""


class KeyNeededError(RecordsError):
    """Records or a backup whose key this login does not hold."""

    def __init__(self, subject: object) -> None:
        super().__init__(
            f"{subject}: it is encrypted, and this login does not hold its key; "
            "run `funduscope records unlock` with the recovery key or an admin's password"
        )
        self.subject = subject


class AccessError(RecordsError):
    """Something that this account may not do, or may not do until it logs in again."""


class PeerError(FunduscopeError):
    """Another system did not take a request. This kind may pass by itself."""

    retry_after = 0.0
    """The seconds that it has asked us to wait."""


class UnreachableError(PeerError):
    """It did not answer at all."""


class RefusedError(PeerError):
    """It will give the same answer until somebody changes something."""


def one_line(error: BaseException) -> str:
    """Another library's error, cut down to what fits in one of our messages."""
    if isinstance(error, ValidationError):
        return "; ".join(
            f"{'.'.join(map(str, item['loc']))}: {item['msg']}".removeprefix(": ")
            for item in error.errors()[:5]
        ).replace("Value error, ", "")
    if isinstance(error, OSError) and error.strerror:
        return error.strerror.lower()
    return next(iter(str(error).strip().splitlines()), type(error).__name__)


def install_hint(extra: str) -> str:
    """The command that adds an optional extra."""
    return f'run pip install -c constraints.txt ".[{extra}]" in the Funduscope folder'


@contextmanager
def optional_imports() -> Iterator[None]:
    """Turn a failed import of an extra's package into an error that names the install command."""
    try:
        yield
    except ModuleNotFoundError as error:
        module = (error.name or "").partition(".")[0]
        if module not in _EXTRA_OF_MODULE:
            raise
        hint = install_hint(_EXTRA_OF_MODULE[module])
        raise FunduscopeError(f"this command needs {module}: {hint}") from error
