"""A screener whose answers the test chooses, for tests of workflows that screen many files."""

import copy
from dataclasses import replace

from funduscope.clinical import Eye
from funduscope.photo.files.source import read
from funduscope.system.storage import sha256
from tests.support.pictures import retina, saved, with_spots

ILL = b"ILL!"
"""In a file's bytes, as is LEFT or RGHT."""


def scripted(screener):
    """Each file gets the real findings of a plainly healthy or plainly diseased eye."""
    plain = {
        (eye, ill): screener.examine(saved(with_spots(retina(eye), 90 * ill)))[0]
        for eye in Eye
        for ill in (False, True)
    }

    def shrunk(result):
        return replace(result, crop=result.crop[::16, ::16], disc_crop=result.disc_crop[::16, ::16])

    def examine(source, conditions=None):
        file = read(source)
        if b"LEFT" not in file.data and b"RGHT" not in file.data:
            return screener.examine(file, conditions)
        found = plain[Eye.LEFT if b"LEFT" in file.data else Eye.RIGHT, ILL in file.data]
        result = replace(shrunk(found.result), name=file.name, sha256=sha256(file.data))
        return [replace(found, result=result)]

    view = copy.copy(screener)
    view.examine = examine
    return view


def mark(eye, ill, serial):
    return (b"LEFT" if eye == "left" else b"RGHT") + ILL * ill + f"#{serial}#".encode()
