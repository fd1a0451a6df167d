"""The clinic's language, each patient's, and the catalogues that the clinic supplies itself."""

import gettext
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePath

from funduscope import locale
from funduscope.clinic import audit
from funduscope.clinic.accounts.roles import Right
from funduscope.clinic.settings import load_settings
from funduscope.errors import RecordsError, one_line
from funduscope.locale import languages
from funduscope.locale.catalogue import CatalogueError, parse
from funduscope.locale.conventions import normal_code
from funduscope.locale.languages import Language
from funduscope.store import Store
from funduscope.system.storage import sha256, write_atomically


def own_folder(store: Store) -> Path:
    return store.folder / languages.FOLDER


def clinic_language(store: Store, preferred: str = "") -> gettext.NullTranslations:
    """The `preferred` one, or the clinic's, or English: a lost catalogue holds nothing up."""
    for code in filter(None, (preferred, load_settings(store).language)):
        with suppress(CatalogueError):
            return languages.translations(code, own_folder(store))
    return locale.ENGLISH


def adopt_language(store: Store) -> None:
    """Have every thread of this process speak the clinic's language, as it is set now."""
    with suppress(RecordsError):  # whatever reads the records next says what is wrong
        locale.set_default(clinic_language(store))


@dataclass(frozen=True)
class Languages:
    """Part of a `Clinic`. `_actor` checks its login and a right."""

    _store: Store
    _actor: Callable[[Right | None], str]

    def adopt(self) -> None:
        """For a front end. It needs no login, as the login form is worded too."""
        adopt_language(self._store)

    def available(self) -> list[Language]:
        return languages.available(own_folder(self._store))

    def faults(self) -> list[str]:
        """A line for each of the clinic's files, or translations, that cannot be used."""
        self._actor(Right.ADMINISTER)
        lines = languages.faults(own_folder(self._store))
        try:
            languages.translations(load_settings(self._store).language, own_folder(self._store))
        except CatalogueError as error:
            lines.append(str(error))
        return list(dict.fromkeys(lines))

    def template(self, language: str) -> bytes:
        """A file for a translator to fill in or correct."""
        self._actor(Right.ADMINISTER)
        return languages.template(language, own_folder(self._store))

    def add(self, name: str, data: bytes) -> str:
        """Its name gives its code, which is returned. One faulty translation refuses the file."""
        actor = self._actor(Right.ADMINISTER)
        if (code := normal_code(PurePath(name).stem)) is None:
            raise CatalogueError(languages.misnamed(name))
        if faults := parse(name, data).faults:
            raise CatalogueError(faults[0])
        path = own_folder(self._store) / f"{code}.po"
        try:
            write_atomically(path, data, private=True)
        except OSError as error:
            raise RecordsError(f"{path}: {one_line(error)}") from error
        subject = f"catalogue {path.name} ({sha256(data)[:12]})"
        audit.note(self._store, actor, audit.Action.CHANGED, subject)
        return code

    def remove(self, language: str) -> None:
        """The clinic's own file. A shipped one for that language counts again."""
        actor = self._actor(Right.ADMINISTER)
        for path in own_folder(self._store).glob("*.po"):
            if path.stem == language:
                try:
                    path.unlink()
                except OSError as error:
                    raise RecordsError(f"{path}: {one_line(error)}") from error
                audit.note(self._store, actor, audit.Action.ERASED, f"catalogue {path.name}")
