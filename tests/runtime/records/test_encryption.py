"""What a thief would find, and every way back to the key."""

import io
import os
import shutil
import sqlite3
import subprocess
import sys
import zipfile
from contextlib import closing
from pathlib import Path

import keyring
import pytest
from keyring.backend import KeyringBackend

from funduscope import Clinic, FunduscopeError, Patient, Query, Role, Store
from funduscope.store import database, throwaway_store
from funduscope.store.keys import KEYS, Key, KeyFile
from funduscope.store.layout import DATABASE
from funduscope.system.storage import sha256
from tests.support import visits as support
from tests.support.visits import everything_in

PICTURE = b"\xff\xd8\xff\xe0\x00\x10JFIF\x00 of a retina"
PERSONAL = (b"Sample", b"JFIF\x00", b"SQLite format")


def assert_unreadable(folder):
    found = everything_in(folder)
    assert [text for text in PERSONAL if text in found] == []


def pictures_in(store):
    clinic = Clinic.as_owner(store)
    assert clinic.verify() == []
    return [dict(clinic.files(visit.id)) for visit in clinic.visits(Query())]


@pytest.fixture
def old(tmp_path):
    """As 82a7762 kept them, with what its own upgrade and killed backups and restores left."""
    (folder := tmp_path / "old").mkdir()
    with closing(sqlite3.connect(folder / DATABASE)) as db, db:
        db.executescript(Path(__file__).with_name("format_3.sql").read_text("utf-8"))
        for (visit,) in db.execute("SELECT id FROM visits").fetchall():
            (own := folder / "visits" / visit[:2] / visit).mkdir(parents=True)
            (own / "left-1-field.jpg").write_bytes(PICTURE)
            row = (visit, "left-1-field.jpg", sha256(PICTURE))
            db.execute("INSERT INTO files VALUES (?, ?, ?)", row)
    with zipfile.ZipFile(tmp_path / "old.zip", "w") as backup:
        for path in folder.rglob("*.*"):
            backup.write(path, path.relative_to(folder))
    for copy in ("before-upgrade/format-1.sqlite", f".backup-killed/{DATABASE}", ".restore-a/b"):
        (folder / copy).parent.mkdir()
        shutil.copy(folder / DATABASE, folder / copy)
    assert all(text in everything_in(folder) for text in PERSONAL)
    return folder


WHOLE = [{"left-1-field.jpg": PICTURE}] * 2


@pytest.fixture
def move_house(monkeypatch, tmp_path):
    """To a computer with an empty key store."""
    return lambda: monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / os.urandom(4).hex()))


def attempts(task, source, out):
    if sys.platform == "win32":
        pytest.skip("needs fork")
    script = Path(support.__file__).with_name("killed_at_each_step.py")
    subprocess.run([sys.executable, script, task, source, out], check=True)
    found = list(out.iterdir())
    assert len(found) > 10
    return found


def test_an_upgrade_survives_a_kill_at_any_step_and_leaves_nothing_plain(old, tmp_path):
    before, unchanged = (old / DATABASE).read_bytes(), 0
    for each in (left := attempts("upgrade", old, tmp_path / "tries")):
        if database.opens_with(path := each / "records" / DATABASE, None):
            assert (path.read_bytes(), len(list(each.rglob("*.jpg")))) == (before, 2)
            unchanged += 1
        store = Store(each / "records")
        assert_unreadable(each)
        assert pictures_in(store) == WHOLE
    assert 0 < unchanged < len(left)


def test_a_killed_backup_shows_nothing_and_the_next_clears_it_away(old, tmp_path):
    Store(old)
    for each in attempts("backup", old, tmp_path / "tries"):
        assert_unreadable(each)
        assert Clinic.as_owner(Store(each / "records")).back_up(each / "stick/next.zip") == []
        assert [path.name for path in each.rglob(".*") if path.name != ".lock"] == []


def test_an_old_backup_is_never_unpacked_in_the_clear(old, tmp_path):
    for each in attempts("restore", tmp_path / "old.zip", tmp_path / "tries"):
        assert_unreadable(each)
        if not (each / "records" / DATABASE).exists():
            Clinic.restore(tmp_path / "old.zip", each / "records")
        assert pictures_in(Store(each / "records")) == WHOLE


def test_a_backup_opens_elsewhere_by_password_or_recovery_key_alone(
    old, tmp_path, command, monkeypatch, move_house
):
    backup, where = tmp_path / "new.zip", ("--data-dir", old)
    assert command("funduscope", "records", "backup", backup, *where).status == 0
    with zipfile.ZipFile(backup) as opened:
        opened.extractall(tmp_path / "unzipped")
    assert_unreadable(tmp_path / "unzipped")
    key = command("funduscope", "records", "recovery-key", *where).out
    assert len(key.split()) == 1

    def restore(name, variable="", piped=""):
        move_house()
        monkeypatch.setenv("FUNDUSCOPE_RECOVERY_KEY", variable)
        monkeypatch.setattr(sys, "stdin", io.StringIO(piped))
        return command("funduscope", "records", "restore", backup, "--data-dir", tmp_path / name)

    for wrong, cause in (("", "set FUNDUSCOPE"), ("guess", "neither"), (Key.new().text, "neither")):
        done = restore("refused", wrong)
        assert (done.status, len(done.err.splitlines()), cause in done.err) == (1, 1, True)
        assert not (tmp_path / "refused").exists()
    copied_out = " ".join(key[16:].lower().replace("0", "o").replace("l", "1"))
    for name, *secret in (("a", key), ("b", copied_out), ("c", "", "correct horse\n")):
        assert restore(name, *secret).status == 0
        monkeypatch.delenv("FUNDUSCOPE_RECOVERY_KEY")
        assert pictures_in(Store(tmp_path / name)) == WHOLE


def test_only_the_present_passwords_of_active_admins_open_the_key(store):
    owner = Clinic.as_owner(store)

    def opening():
        tried = ("password 1", "password 2", "password 3")
        return [each[-1] for each in tried if KeyFile.of(store.folder).opened_by(each) == store.key]

    owner.add_account("ada", "", Role.ADMIN, "password 1")
    owner.add_account("bob", "", Role.CLINICIAN, "password 2")
    assert opening() == ["1"]
    owner.change_account("bob", role=Role.ADMIN)
    owner.log_in("ada", "password 1").change_own_password("password 1", "password 3")
    assert opening() == ["2", "3"]
    owner.change_account("bob", active=False)
    assert opening() == ["3"]


def test_a_login_retires_the_hash_that_old_backups_hold(old):
    store = Store(old)
    before = KeyFile.of(old).copies
    assert Clinic(store).log_in("ada", "correct horse").is_open()
    assert before.keys().isdisjoint(KeyFile.of(old).copies)
    assert KeyFile.of(old).opened_by("correct horse") == store.key


@pytest.mark.parametrize("lost", ["the key store", KEYS])
def test_records_that_lost_their_key_say_so_and_unlock(
    store, add_visit, command, monkeypatch, move_house, lost
):
    add_visit(Patient(id="P-77"))
    (store.folder / KEYS).unlink() if lost == KEYS else move_house()
    before, where = everything_in(store.folder), ("--data-dir", store.folder)
    assert "records unlock" in command("funduscope", "records", "list", *where).err
    with pytest.raises(FunduscopeError, match="neither"):
        Store(store.folder, secret=Key.new().text)
    assert everything_in(store.folder) == before
    monkeypatch.setattr(sys, "stdin", io.StringIO(store.key.text))
    assert command("funduscope", "records", "unlock", *where).status == 0
    assert "P-77" in command("funduscope", "records", "list", *where).out


def test_with_no_admin_each_backup_shows_the_key_until_it_is_kept(store, command, tmp_path):
    def shown(name):
        done = command("funduscope", "records", "backup", tmp_path / name, *where)
        return store.key.text in done.out

    where = ("--data-dir", store.folder)
    assert [shown("a.zip"), shown("b.zip")] == [True, True]
    command("funduscope", "records", "recovery-key", "--confirm", *where)
    assert not shown("c.zip")


class KeyStore(KeyringBackend):
    priority = 1

    def __init__(self):
        self.held = {}

    def get_password(self, service, name):
        return self.held.get(name)

    def set_password(self, service, name, secret):
        self.held[name] = secret

    def delete_password(self, service, name):
        del self.held[name]


def test_the_key_is_in_the_key_store_or_else_in_a_private_file(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(config := tmp_path / "config"))
    with monkeypatch.context() as patch:
        patch.setattr(keyring.core, "_keyring_backend", system := KeyStore())
        first = Store(tmp_path / "first")
        with throwaway_store():
            assert len(system.held) == 2
        assert (list(system.held.values()), config.exists()) == ([first.key.text], False)
        assert Store(first.folder).key == first.key
    second = Store(tmp_path / "second")
    (file,) = config.rglob("*.txt")
    assert (file.read_text().strip(), file.stat().st_mode & 0o077) == (second.key.text, 0)
    assert b"SECRET" not in everything_in(second.folder)
