"""The tables of grading and of a programme, as format 4 made them."""


def _sends_visit(name: str, event: str, visits: str) -> str:
    """In a clinic that has joined a centre, whatever changes a visit marks it to be sent."""
    return f"""CREATE TRIGGER {name} AFTER {event} BEGIN
        INSERT INTO outgoing (peer, kind, key) SELECT peers.id, 'visit', own.id
        FROM peers CROSS JOIN ({visits}) AS own WHERE is_centre ON CONFLICT DO UPDATE SET stale = 1;
    END"""


STATEMENTS = (
    """CREATE TABLE opinions (
        number INTEGER PRIMARY KEY,
        visit TEXT NOT NULL REFERENCES visits (id) ON DELETE CASCADE,
        grader TEXT NOT NULL,           -- an actor, or the other end of the programme
        record TEXT NOT NULL,           -- JSON: Review
        counts INTEGER NOT NULL,        -- until its grader signs again, or an arbiter does
        outcome TEXT NOT NULL,          -- from the photographs alone
        seconds REAL                    -- that a blind grading took
    )""",
    "CREATE INDEX opinions_by_visit ON opinions (visit)",
    """CREATE TABLE claims (
        visit TEXT PRIMARY KEY REFERENCES visits (id) ON DELETE CASCADE,
        grader TEXT NOT NULL,
        since REAL NOT NULL
    )""",
    """CREATE TABLE unblinded (
        visit TEXT NOT NULL REFERENCES visits (id) ON DELETE CASCADE,
        grader TEXT NOT NULL,           -- who has seen its answers
        PRIMARY KEY (visit, grader)
    ) WITHOUT ROWID""",
    """CREATE TABLE identity (
        id TEXT NOT NULL,               -- ours in the programme; there is at most one row
        decrypter TEXT NOT NULL,
        signer TEXT NOT NULL,
        revision INTEGER NOT NULL DEFAULT 0  -- the last that was given out
    )""",
    """CREATE TABLE peers (
        id TEXT PRIMARY KEY,
        name TEXT NOT NULL,
        is_centre INTEGER NOT NULL,
        recipient TEXT NOT NULL,
        verifier TEXT NOT NULL,
        site TEXT,                      -- of the records that first used the invitation
        revoked INTEGER NOT NULL DEFAULT 0,
        heard REAL,
        counts TEXT                     -- JSON: of a clinic's register
    )""",
    """CREATE TABLE outgoing (
        number INTEGER PRIMARY KEY,
        peer TEXT NOT NULL REFERENCES peers ON DELETE CASCADE,
        kind TEXT NOT NULL,
        key TEXT NOT NULL,
        stale INTEGER NOT NULL DEFAULT 1,  -- its record may have changed since `digest`
        digest TEXT NOT NULL DEFAULT '',
        revision INTEGER NOT NULL DEFAULT 0,
        receipted INTEGER NOT NULL DEFAULT 0,
        files TEXT NOT NULL DEFAULT '',    -- a digest of them, and of those that the peer has
        files_there TEXT NOT NULL DEFAULT '',
        packet TEXT NOT NULL DEFAULT '',   -- the last that carried it
        since REAL DEFAULT (unixepoch()),  -- when it began to wait
        UNIQUE (peer, kind, key)
    )""",
    "CREATE INDEX outgoing_waiting ON outgoing (peer) WHERE stale OR receipted < revision",
    """CREATE TRIGGER outgoing_waits_again AFTER UPDATE OF stale ON outgoing
    WHEN new.stale AND NOT old.stale AND old.receipted >= old.revision
    BEGIN UPDATE outgoing SET since = unixepoch() WHERE rowid = new.rowid; END""",
    """CREATE TABLE incoming (
        peer TEXT NOT NULL REFERENCES peers ON DELETE CASCADE,
        kind TEXT NOT NULL,
        key TEXT NOT NULL,              -- opaque, and so it outlasts an erasure
        revision INTEGER NOT NULL,
        PRIMARY KEY (peer, kind, key)
    ) WITHOUT ROWID""",
    """CREATE TABLE shared_visits (
        visit TEXT PRIMARY KEY REFERENCES visits (id) ON DELETE CASCADE,
        basis TEXT,                     -- at the centre: what a grade would be made on
        grade TEXT,                     -- names the centre's last grade, or the last applied
        held TEXT                       -- at the clinic, JSON: a Review of an earlier state
    )""",
    "CREATE INDEX shared_visits_held ON shared_visits (visit) WHERE held IS NOT NULL",
    *(
        f"ALTER TABLE {table} ADD COLUMN {column}"
        for table, column in (
            ("patients", "member TEXT"),  # at a centre, the clinic whose they are
            ("visits", "member TEXT"),
            ("visits", "awaits TEXT NOT NULL DEFAULT ''"),  # a further grading: see Awaits
            ("visits", "taken_with TEXT NOT NULL DEFAULT ''"),
            ("visits", "stratum INTEGER"),
            (
                "visits",
                "reference INTEGER",
            ),  # whether grading that began blind found cause to refer
            ("visits", "final TEXT"),  # the final grade's outcome, from the photographs alone
            ("visits", "graded TEXT"),  # the day of the final grade
            ("visits", "told TEXT"),  # the day on which the patient last had to be told
        )
    ),
    """CREATE INDEX visits_to_review ON visits (awaits, same_day, outcome, photographed, id)
    WHERE to_review""",
    "CREATE INDEX patients_by_search ON patients (key, search, id) WHERE member IS NULL",
    """CREATE TRIGGER patients_registered AFTER INSERT ON patients WHEN new.member IS NULL
    BEGIN INSERT INTO register (patient) VALUES (new.id); END""",
    # These hold all that searches and recalls read, which then leave the wide rows alone.
    "DROP INDEX visits_by_patient",
    "CREATE INDEX visits_by_patient ON visits (patient, number, photographed)",
    "DROP INDEX visits_by_due",
    "CREATE INDEX visits_by_due ON visits (due, number, patient) WHERE latest AND member IS NULL",
    "DROP INDEX visits_to_follow",
    """CREATE INDEX visits_to_follow ON visits (patient, to_tell, latest, due, stage,
        stage_day, deadline, outcome, same_day, photographed, member)
    WHERE (to_tell OR latest OR stage IS NOT NULL) AND member IS NULL""",
    _sends_visit(
        "visit_changed",
        "UPDATE OF patient, outcome, stage, awaits, to_review, told ON visits",
        "SELECT new.id AS id",
    ),
    _sends_visit("visit_erased", "DELETE ON visits", "SELECT old.id AS id"),
    _sends_visit(
        "patient_changed", "UPDATE ON patients", "SELECT id FROM visits WHERE patient = new.id"
    ),
    """CREATE TRIGGER grade_made AFTER INSERT ON reviews BEGIN
        UPDATE shared_visits SET grade = hex(randomblob(8))
        WHERE visit = new.visit AND basis IS NOT NULL;
        INSERT INTO outgoing (peer, kind, key) SELECT member, 'grade', id FROM visits
        WHERE id = new.visit AND member IS NOT NULL ON CONFLICT DO UPDATE SET stale = 1;
    END""",
)
