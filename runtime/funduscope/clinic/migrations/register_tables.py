"""The register's tables, as format 4 made them."""

STATEMENTS = (
    """CREATE TABLE register (
        patient TEXT NOT NULL UNIQUE REFERENCES patients ON DELETE CASCADE,
        status TEXT NOT NULL DEFAULT 'eligible',  -- to last_screened: an Entry
        until TEXT,
        phone TEXT NOT NULL DEFAULT '',
        address TEXT NOT NULL DEFAULT '',
        village TEXT NOT NULL DEFAULT '',
        diabetes TEXT,
        diagnosed INTEGER,
        hba1c INTEGER,
        last_screened TEXT,
        listed TEXT,                    -- the day on which a sheet last had them
        digits TEXT NOT NULL DEFAULT '',  -- of the telephone number
        place TEXT NOT NULL DEFAULT '',   -- the village, without case or accents
        screened TEXT,                  -- these follow from visits and contacts
        due TEXT,
        retinopathy INTEGER NOT NULL DEFAULT 0,
        invitations INTEGER NOT NULL DEFAULT 0,
        invited TEXT
    )""",
    "CREATE INDEX register_for_recall ON register (patient, invitations, status, until, due)",
    """CREATE INDEX register_set_aside ON register (status, until, patient)
    WHERE status != 'eligible'""",
    "CREATE INDEX register_by_place ON register (place)",
    "INSERT INTO register (patient) SELECT id FROM patients",
    """CREATE TABLE contacts (
        number INTEGER PRIMARY KEY,
        patient TEXT NOT NULL REFERENCES patients ON DELETE CASCADE,
        kind TEXT NOT NULL,
        day TEXT NOT NULL,
        time TEXT NOT NULL,             -- the same for a batch
        actor TEXT NOT NULL,
        note TEXT NOT NULL
    )""",
    "CREATE INDEX contacts_by_patient ON contacts (patient)",
    "CREATE TABLE register_columns (ours TEXT PRIMARY KEY, heading TEXT NOT NULL)",
    "ALTER TABLE visits ADD COLUMN retinopathy INTEGER NOT NULL DEFAULT 0",  # of any grade
)
