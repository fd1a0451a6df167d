"""The database's tables. Its version is the number of migrations applied, so only ever append."""

import sqlite3
from collections.abc import Callable

from funduscope.clinic.migrations import camera_tables, format_4, formats_2_and_3
from funduscope.store.schema import APPLICATION_ID

MIGRATIONS: list[tuple[str | Callable[[sqlite3.Connection], None], ...]] = [
    (
        """CREATE TABLE patients (
            id TEXT PRIMARY KEY,            -- opaque
            key TEXT NOT NULL UNIQUE,       -- the clinic's ID, normalised
            search TEXT NOT NULL,           -- ID and name, without case or accents
            details TEXT NOT NULL           -- JSON: Patient
        )""",
        # Narrow, so that history can scan it. The answers themselves are in `screenings`
        # and `reviews`.
        """CREATE TABLE visits (
            number INTEGER PRIMARY KEY AUTOINCREMENT,
            id TEXT NOT NULL UNIQUE,        -- opaque
            patient TEXT NOT NULL REFERENCES patients ON DELETE CASCADE,
            time TEXT NOT NULL,             -- ISO 8601, local, with its offset
            outcome TEXT NOT NULL,          -- the clinician's once signed
            model_outcome TEXT NOT NULL,
            ungradable INTEGER NOT NULL,
            to_review INTEGER NOT NULL,
            agreed INTEGER,                 -- NULL until signed
            to_tell INTEGER NOT NULL DEFAULT 0,  -- a review made it worse than the patient heard
            latest INTEGER NOT NULL DEFAULT 1,   -- of this patient's visits
            due TEXT
        )""",
        "CREATE INDEX visits_by_patient ON visits (patient)",
        "CREATE INDEX visits_by_due ON visits (due) WHERE latest",
        "CREATE INDEX visits_to_tell ON visits (number) WHERE to_tell",
        """CREATE TABLE screenings (
            visit TEXT PRIMARY KEY REFERENCES visits (id) ON DELETE CASCADE,
            record TEXT NOT NULL            -- JSON: Screening
        )""",
        """CREATE TABLE reviews (
            number INTEGER PRIMARY KEY,
            visit TEXT NOT NULL REFERENCES visits (id) ON DELETE CASCADE,
            record TEXT NOT NULL            -- JSON: Review
        )""",
        "CREATE INDEX reviews_by_visit ON reviews (visit)",
        """CREATE TABLE files (
            visit TEXT NOT NULL REFERENCES visits (id) ON DELETE CASCADE,
            name TEXT NOT NULL,
            sha256 TEXT NOT NULL,
            PRIMARY KEY (visit, name)
        ) WITHOUT ROWID""",
        "CREATE INDEX files_by_checksum ON files (sha256)",
        "CREATE TABLE settings (id INTEGER PRIMARY KEY CHECK (id = 1), record TEXT NOT NULL)",
        """CREATE TABLE accounts (
            id TEXT PRIMARY KEY,            -- opaque
            key TEXT NOT NULL UNIQUE,       -- the login, normalised
            login TEXT NOT NULL,
            name TEXT NOT NULL,
            role TEXT NOT NULL,
            password_hash TEXT NOT NULL,
            active INTEGER NOT NULL
        )""",
        """CREATE TABLE failed_logins (
            key TEXT PRIMARY KEY,           -- a hash of the login that was tried
            count INTEGER NOT NULL,
            latest REAL NOT NULL
        )""",
        """CREATE TABLE audit (
            number INTEGER PRIMARY KEY AUTOINCREMENT,
            time TEXT NOT NULL,
            actor TEXT NOT NULL,
            action TEXT NOT NULL,
            subject TEXT NOT NULL,
            chain TEXT NOT NULL             -- a hash of this entry and the one before
        )""",
        *(
            f"""CREATE TRIGGER audit_no_{verb.lower()} BEFORE {verb} ON audit
            BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END"""
            for verb in ("UPDATE", "DELETE")
        ),
    ),
    # The JSON gains more conditions and coded reasons, which format 1's reader would drop.
    (
        # Oedema is part of screening for retinopathy, so it is off where that was switched off.
        """UPDATE settings SET record = json_insert(record, '$.switched_off[#]', 'oedema')
        WHERE 'dr' IN (SELECT value FROM json_each(record, '$.switched_off'))""",
        "ALTER TABLE visits ADD COLUMN clinic TEXT NOT NULL DEFAULT ''",  # its name on that day
        """UPDATE visits
        SET clinic = coalesce((SELECT json_extract(record, '$.clinic_name') FROM settings), '')""",
        """CREATE TABLE tellings (
            number INTEGER PRIMARY KEY,
            visit TEXT NOT NULL REFERENCES visits (id) ON DELETE CASCADE,
            reviews INTEGER,                -- signed by then; NULL if the patient has heard nothing
            actor TEXT NOT NULL,
            time TEXT NOT NULL
        )""",
        "CREATE INDEX tellings_by_visit ON tellings (visit)",
        """CREATE TABLE drafts (
            id TEXT PRIMARY KEY,            -- of the visit that it will become
            owner TEXT NOT NULL,            -- an actor, as in the audit log
            key TEXT NOT NULL,              -- the patient's ID, normalised
            version INTEGER NOT NULL,
            touched REAL NOT NULL,
            record TEXT NOT NULL,           -- JSON: DraftRecord
            camera BLOB                     -- what lay in the camera's folder when it began
        )""",
        """CREATE TABLE draft_files (
            draft TEXT NOT NULL REFERENCES drafts ON DELETE CASCADE,
            sha256 TEXT NOT NULL,
            data BLOB NOT NULL,
            UNIQUE (sha256, draft)
        )""",
        """CREATE TABLE review_drafts (
            visit TEXT NOT NULL REFERENCES visits (id) ON DELETE CASCADE,
            owner TEXT NOT NULL,
            touched REAL NOT NULL,
            record TEXT NOT NULL,           -- JSON: ReviewDraft
            PRIMARY KEY (visit, owner)
        )""",
        "CREATE TABLE ignored_photos (sha256 TEXT PRIMARY KEY) WITHOUT ROWID",
        "ALTER TABLE visits ADD COLUMN photographed TEXT NOT NULL DEFAULT ''",
        "UPDATE visits SET photographed = substr(time, 1, 10)",
        """CREATE TABLE superseded (
            visit TEXT NOT NULL REFERENCES visits (id) ON DELETE CASCADE,
            record TEXT NOT NULL            -- JSON: the Screening before a late photograph
        )""",
        """CREATE TABLE site (
            urn TEXT NOT NULL,              -- the default system of its patients' IDs
            record TEXT NOT NULL            -- JSON: Connections
        )""",
        formats_2_and_3.name_site,
        """CREATE TABLE tokens (
            id TEXT PRIMARY KEY,
            account TEXT NOT NULL REFERENCES accounts,
            name TEXT NOT NULL,
            issued TEXT NOT NULL,
            hash TEXT NOT NULL UNIQUE
        )""",
        """CREATE TABLE arrivals (
            number INTEGER PRIMARY KEY AUTOINCREMENT,
            fingerprint TEXT NOT NULL UNIQUE,
            key TEXT NOT NULL,              -- the patient's ID, normalised
            study TEXT NOT NULL,
            sender TEXT NOT NULL,
            received REAL NOT NULL,
            sha256 TEXT NOT NULL,
            tags TEXT NOT NULL,             -- JSON: DicomTags
            held TEXT,                      -- why it is in the inbox
            draft TEXT REFERENCES drafts ON DELETE SET NULL,
            visit TEXT REFERENCES visits (id) ON DELETE CASCADE
        )""",
        *(f"CREATE INDEX arrivals_by_{c} ON arrivals ({c})" for c in ("study", "draft", "visit")),
        """CREATE TABLE arrived_files (
            arrival INTEGER PRIMARY KEY REFERENCES arrivals ON DELETE CASCADE,
            data BLOB NOT NULL
        )""",
        """CREATE TABLE outbox (
            visit TEXT NOT NULL REFERENCES visits (id) ON DELETE CASCADE,
            target TEXT NOT NULL,
            revision INTEGER NOT NULL DEFAULT 0,  -- rises with each change to the visit
            waiting INTEGER NOT NULL DEFAULT 1,
            sent INTEGER NOT NULL DEFAULT 0,      -- in some revision
            refused INTEGER NOT NULL DEFAULT 0,
            tries INTEGER NOT NULL DEFAULT 0,
            faults INTEGER NOT NULL DEFAULT 0,    -- those tries that found the peer there
            last_try REAL NOT NULL DEFAULT 0,
            next_try REAL NOT NULL DEFAULT 0,
            claimed REAL NOT NULL DEFAULT 0,
            cause TEXT NOT NULL DEFAULT '',
            UNIQUE (visit, target)
        )""",
        "CREATE INDEX outbox_waiting ON outbox (target) WHERE waiting",
        "CREATE TABLE flagged_targets (target TEXT PRIMARY KEY, renewed REAL NOT NULL)",
        """CREATE TABLE instances (
            uid TEXT PRIMARY KEY,           -- of what was sent to the PACS
            visit TEXT NOT NULL REFERENCES visits (id) ON DELETE CASCADE,
            key TEXT NOT NULL,
            patient_id TEXT NOT NULL,       -- under which it was sent
            withdrawn INTEGER NOT NULL
        )""",
        "CREATE INDEX instances_by_visit ON instances (visit)",
        formats_2_and_3.index_names,
        formats_2_and_3.recover_tellings,
    ),
    # The JSON gains vision, known findings, landmarks, cameras and intervals in days.
    (
        "ALTER TABLE visits ADD COLUMN stage TEXT",  # of its referral, if it has one
        "ALTER TABLE visits ADD COLUMN stage_day TEXT",
        "ALTER TABLE visits ADD COLUMN deadline TEXT",
        "ALTER TABLE visits ADD COLUMN confirmed INTEGER",  # NULL until the eye clinic has answered
        """CREATE TABLE steps (
            number INTEGER PRIMARY KEY,
            visit TEXT NOT NULL REFERENCES visits (id) ON DELETE CASCADE,
            record TEXT NOT NULL            -- JSON: Step
        )""",
        "CREATE INDEX steps_by_visit ON steps (visit)",
        """CREATE TABLE marks (
            number INTEGER PRIMARY KEY,
            visit TEXT NOT NULL REFERENCES visits (id) ON DELETE CASCADE,
            record TEXT NOT NULL            -- JSON: Mark
        )""",
        "CREATE INDEX marks_by_visit ON marks (visit)",
        formats_2_and_3.enter_referrals,
        # All that the work list reads, in the order in which it groups it.
        """CREATE INDEX visits_to_follow ON visits (patient, to_tell, latest, due, stage,
            stage_day, deadline, outcome, time, photographed)
        WHERE to_tell OR latest OR stage IS NOT NULL""",
        *camera_tables.STATEMENTS,
    ),
    format_4.STATEMENTS,
]


def migrate(db: sqlite3.Connection) -> None:
    """Call it inside a transaction, so that a failure leaves the old version whole."""
    for statements in MIGRATIONS[db.execute("PRAGMA user_version").fetchone()[0] :]:
        for statement in statements:
            if callable(statement):
                statement(db)
            else:
                db.execute(statement)
    db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    db.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")
