"""Visits for the records' tests: one real screening, copied with changes."""

from datetime import timedelta

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from funduscope import Eye
from funduscope.clinic.patients.register import due
from funduscope.clinic.review import signing
from funduscope.clinic.settings import load_settings
from funduscope.records.patient import Patient
from funduscope.records.visit import new_id
from funduscope.system.storage import sha256

HOSTILE = ["<b>x</b>", "![](http://localhost/x)", "=1+1", "../x", "'); DROP TABLE visits; --"]


def copied(screened, patient="1", days_ago=0, visit_id=None, **screening):
    """A visit and its files. Its originals are unlike any other copy's."""
    visit, files = screened
    visit_id = visit_id or new_id()
    files = dict(files)
    eyes = {}
    for eye, record in visit.screening.eyes.items():
        (photo,) = record.photos
        files[photo.original] += visit_id.encode()
        photo = photo.model_copy(update={"sha256": sha256(files[photo.original])})
        eyes[eye] = record.model_copy(update={"photos": (photo,)})
    changes = {
        "id": visit_id,
        "patient": patient if isinstance(patient, Patient) else Patient(id=patient),
        "time": visit.time - timedelta(days_ago),
        "screening": visit.screening.model_copy(update={"eyes": eyes, **screening}),
    }
    return visit.model_copy(update=changes), files


def sign(store, visit, note="", **answers):
    given = {eye: answers.get(eye, visit.screening.eyes[eye].answer) for eye in Eye}
    return signing.sign(store, visit, given, note, "Dr Okafor", "test")


def everything_in(folder):
    return b"".join(path.read_bytes() for path in sorted(folder.rglob("*")) if path.is_file())


def readable_in(store):
    """All that somebody with the key could find, the database's free space included."""
    found = [everything_in(store.folder)]
    found += (store.key.decrypt(path.read_bytes()) for path in store.folder.rglob("*.age"))
    cipher = algorithms.AES(bytes.fromhex(store.key.for_database[2:-1]))
    for path in store.folder.rglob("*.sqlite"):
        data = path.read_bytes()
        for start in range(0, len(data), 4096):  # a page ends with its IV and its HMAC
            page = data[start or 16 : start + 4096]
            found.append(Cipher(cipher, modes.CBC(page[-80:-64])).decryptor().update(page[:-80]))
    whole = b"".join(found)
    assert b"CREATE TABLE patients" in whole
    return whole


def overwrite_screening(db, visit, screening):
    db.execute(
        "UPDATE screenings SET record = ? WHERE visit = ?", (screening.model_dump_json(), visit.id)
    )


def lock_after(store, minutes):
    """Sooner than Settings allows, so that no test waits."""
    record = load_settings(store).model_copy(update={"idle_minutes": minutes}).model_dump_json()
    with store.writing() as db:
        db.execute("REPLACE INTO settings VALUES (1, ?)", (record,))


def days_pass(store, days):
    """For invitations and recall."""
    with store.writing() as db:
        back = (f"-{days} days",)
        db.execute("UPDATE contacts SET day = date(day, ?)", back)
        db.execute(
            "UPDATE visits SET photographed = date(photographed, ?1), due = date(due, ?1)", back
        )
        due.refresh_all(db)
