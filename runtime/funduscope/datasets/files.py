"""Find the files that a data set's labels refer to."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path, PurePosixPath
from unicodedata import normalize

_PICTURES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".webp", ".dcm")
_SHRUNK = "preprocessed_images"
_MASKS = re.compile(r"mask|segmentation|ground.?truth|attention.?map", re.IGNORECASE)


class AmbiguousNameError(ValueError):
    """A name that fits several files."""


def is_picture(path: str) -> bool:
    return path.lower().endswith(_PICTURES)


def in_mask_folder(path: str) -> bool:
    return _MASKS.search(PurePosixPath(path).parent.name) is not None


def _parts(path: str) -> tuple[str, ...]:
    """Without case or a picture's extension, and with accents composed as Windows does."""
    plain = path.rpartition(".")[0] if is_picture(path) else path
    return PurePosixPath(normalize("NFC", plain).casefold()).parts


class Files:
    """Everything under a folder, as relative paths with forward slashes. It is listed on demand."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @cached_property
    def all(self) -> list[str]:
        return sorted(self._walk())

    def _walk(self) -> Iterator[str]:
        seen = set()
        for place, folders, names in os.walk(self.folder, followlinks=True):
            real = os.path.realpath(place)
            folders[:] = sorted(f for f in folders if real not in seen and not _hidden(f))
            if real not in seen:
                seen.add(real)
                start = PurePosixPath(Path(place).relative_to(self.folder).as_posix())
                yield from (str(start / name) for name in names if not _hidden(name))

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        pictures = defaultdict(list)
        for path in filter(is_picture, self.all):
            pictures[_parts(path)[-1]].append(path)
        return pictures

    def find(self, written: str) -> str:
        """The file whose path ends so, in any case and with an extension added; else as written."""
        path = written.replace("\\", "/")
        if os.path.isfile(self.folder / path):  # noqa: PTH113, as Path raises for a long name
            return path
        found = self._ending_in(path)
        if is_picture(path):
            found = [match for match in found if match.lower().endswith(Path(path).suffix.lower())]
        whole = [match for match in found if len(_parts(match)) == len(_parts(path))]
        return _only(written, whole or [f for f in found if not in_mask_folder(f)]) or path

    def find_published(self, name: str, labels: Path, part: str | None) -> str:
        """A picture at any depth. Publishers reuse names, so the label file's place and part count.

        `part` is a word in the name of the folder that holds it, such as "train".
        """
        beside = _parts(labels.parent.relative_to(self.folder).as_posix())

        def closeness(path: str) -> tuple[bool, int]:
            folders = _parts(path)[:-1]
            shared = sum(folders[:n] == beside[:n] for n in range(1, len(beside) + 1))
            return bool(part and any(part in folder for folder in folders)), shared

        found = self._ending_in(name)
        if part and (other := {"train": "test", "test": "train"}.get(part)):
            found = [p for p in found if closeness(p)[0] or other not in p.casefold()]
        # ODIR has each training photograph twice: as taken, and shrunk in a folder of this name.
        found = [path for path in found if _SHRUNK not in _parts(path)] or found
        best = max(map(closeness, found), default=None)
        return _only(name, [path for path in found if closeness(path) == best]) or name

    def _ending_in(self, path: str) -> list[str]:
        parts = _parts(path.lstrip("/"))
        candidates = self._by_name.get(parts[-1], []) if parts else []
        return [match for match in candidates if _parts(match)[-len(parts) :] == parts]


def _hidden(name: str) -> bool:
    return name.startswith((".", "~$", "__MACOSX"))


def _only(written: str, found: list[str]) -> str | None:
    if len(found) > 1:
        raise AmbiguousNameError(f"{written} could be {found[0]} or {found[1]}")
    return found[0] if found else None
