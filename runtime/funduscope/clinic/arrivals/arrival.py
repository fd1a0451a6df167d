"""A file that has come, is announced or was refused, and whose it may be."""

import io
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from enum import StrEnum
from typing import Self

from funduscope.clinical import Eye
from funduscope.photo.files.dicom_header import DicomTags, read_dicom, tags_in
from funduscope.photo.files.formats import SNIFF_LENGTH, Format, sniff
from funduscope.photo.files.source import PhotoFile
from funduscope.records.patient import id_key
from funduscope.system.storage import sha256


class Way(StrEnum):
    DICOM = "dicom"
    CAMERA = "camera"  # its folder
    UPLOAD = "upload"
    HTTP = "http"
    IMPORT = "import"


class State(StrEnum):
    """All but the last two are outstanding."""

    COMING = "coming"  # announced, or still being written
    WAITING = "waiting"  # for the rest of its study, after which it is screened
    OFFERED = "offered"  # to a visit under way, which must add it or ignore it
    ADDED = "added"  # to a visit under way
    HELD = "held"  # until somebody deals with it
    IGNORED = "ignored"
    STORED = "stored"


@dataclass(frozen=True)
class Incoming:
    """What is known of a file as it comes in."""

    way: Way
    name: str = ""  # with none, it is called by its number
    source: str = ""  # the same for a second attempt, which then takes the first one's place
    content: str = ""  # the same for the same photograph; empty until it has been read
    sha256: str = ""
    tags: DicomTags | None = None
    uid: str = ""  # of a DICOM instance

    @classmethod
    def of(cls, way: Way, file: PhotoFile, source: str = "") -> Self:
        """A PACS may add tags on the way, and a faulty camera may give two pictures one UID."""
        checksum = sha256(file.data)
        if sniff(file.data[:SNIFF_LENGTH]) is Format.DICOM:
            with suppress(Exception):  # damaged bytes raise nearly every type there is
                data = read_dicom(io.BytesIO(file.data), stop_before_pixels=False)
                tags = tags_in(data)
                uid = str(
                    data.get("SOPInstanceUID") or data.file_meta.get("MediaStorageSOPInstanceUID")
                )
                parts = (
                    uid,
                    id_key(tags.patient_id),
                    str(tags.eye),
                    sha256(data.get("PixelData") or b""),
                )
                content = sha256("\n".join(parts).encode())
                return cls(way, file.name, source, content, checksum, tags, uid)
        return cls(way, file.name, source, checksum if file.data else "", checksum)

    @property
    def fingerprint(self) -> str:
        return self.content or sha256(self.source.encode(errors="replace"))


@dataclass(frozen=True)
class Whose:
    """Whom a file may belong to."""

    patient_id: str = ""
    day: date | None = None  # of the photograph, if it is known
    visit_id: str = ""  # saved or under way
    study_uid: str = ""

    @classmethod
    def by_tags(cls, tags: DicomTags) -> Self:
        """A study says so only of a file that names no patient."""
        named = id_key(tags.patient_id)
        return cls(tags.patient_id, tags.taken, study_uid="" if named else tags.study_uid)


@dataclass(frozen=True)
class Arrival:
    number: int
    way: Way
    state: State
    name: str
    source: str
    sender: str
    received: datetime
    tags: DicomTags | None
    sha256: str
    key: str  # of the patient that it is taken to be for; empty if nobody
    held: str | None  # why it is
    draft: str | None  # the visit under way that has it
    kept: bool  # whether we have the file itself

    @property
    def eye(self) -> Eye | None:
        return self.tags.eye if self.tags else None

    @property
    def study_uid(self) -> str:
        return self.tags.study_uid if self.tags else ""

    @property
    def day(self) -> date:
        return (self.tags and self.tags.taken) or self.received.date()

    @property
    def patient_id(self) -> str:
        return (self.tags and self.tags.patient_id) or self.key

    @property
    def can_be_screened(self) -> bool:
        return self.kept and not (self.tags and self.tags.ungraded)
