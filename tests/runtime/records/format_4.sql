BEGIN TRANSACTION;
CREATE TABLE accounts (
            id TEXT PRIMARY KEY,            -- opaque
            key TEXT NOT NULL UNIQUE,       -- the login, normalised
            login TEXT NOT NULL,
            name TEXT NOT NULL,
            role TEXT NOT NULL,
            password_hash TEXT NOT NULL,
            active INTEGER NOT NULL
        );
INSERT INTO "accounts" VALUES('4645071bf13c4f8a894d5561b8f2892d','ada','ada','Ada','admin','$argon2id$v=19$m=65536,t=3,p=4$tIjgkOL2EgZ/i6hWjLUCkQ$OKuZOrNIPOKZuxWdpakMxPIieHJsr+Gnyf6CAmJN1Cg',1);
CREATE TABLE arrivals (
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
        , way TEXT NOT NULL DEFAULT 'dicom', state TEXT NOT NULL DEFAULT 'stored', name TEXT NOT NULL DEFAULT '', source TEXT NOT NULL DEFAULT '', uid TEXT NOT NULL DEFAULT '');
CREATE TABLE arrived_files (
            arrival INTEGER PRIMARY KEY REFERENCES arrivals ON DELETE CASCADE,
            data BLOB NOT NULL
        );
CREATE TABLE audit (
            number INTEGER PRIMARY KEY AUTOINCREMENT,
            time TEXT NOT NULL,
            actor TEXT NOT NULL,
            action TEXT NOT NULL,
            subject TEXT NOT NULL,
            chain TEXT NOT NULL             -- a hash of this entry and the one before
        );
INSERT INTO "audit" VALUES(1,'2026-12-26T11:56:34+00:00','kiosk','screened','visit:8fcb77d22bdb4a159feef85b238757a0','7f981d219b0136e119bffbbc78188dc9d662e9f0c6cc032a3113b606e8dc6794');
INSERT INTO "audit" VALUES(2,'2026-12-26T11:56:34+00:00','kiosk','signed','visit:8fcb77d22bdb4a159feef85b238757a0','55e1f1ccc6a093c72517c2953841dd4f6b1d5b73ba9e0ab116057460d0163064');
INSERT INTO "audit" VALUES(3,'2026-12-26T11:56:34+00:00','kiosk','changed','settings','0ec961fde5e0c515e38dc64776759661ee5c93e82d1c1386c18bfb8b484412e6');
INSERT INTO "audit" VALUES(4,'2026-12-26T11:56:34+00:00','kiosk','changed','account:4645071bf13c4f8a894d5561b8f2892d','680449c2bb7e912919c6c1900d7c085aab95518206073b1d81f50e289dfe9d49');
INSERT INTO "audit" VALUES(5,'2026-12-27T14:08:57+00:00','4645071bf13c4f8a894d5561b8f2892d','logged_in','account:4645071bf13c4f8a894d5561b8f2892d','4ab94c69c95c379bab8569c71c11158650d610c1b54462076691305a0ce024c1');
INSERT INTO "audit" VALUES(6,'2026-12-27T14:08:57+00:00','4645071bf13c4f8a894d5561b8f2892d','changed','settings language from ''en'' to ''es''; acuity scale from ''metres'' to ''logmar''','06d1b6ea26a6513df78d42819a6f81b2ff212a9c7bb49e456d25734db28c460f');
INSERT INTO "audit" VALUES(7,'2026-12-27T14:08:59+00:00','kiosk','screened','visit:35f68fc627264b3ba029af123b9ca1ba','4ff14e1e587c3ec54bc218d5afa6b583fe8059c8c8f973474000fb37ba65911b');
INSERT INTO "audit" VALUES(8,'2026-12-27T14:08:59+00:00','4645071bf13c4f8a894d5561b8f2892d','changed','visit:35f68fc627264b3ba029af123b9ca1ba referral','fa9bb5373991f1e3599da0c3da5a1596c32b1f863fbed333eecbaea8ca195a4a');
INSERT INTO "audit" VALUES(9,'2026-12-27T14:08:59+00:00','4645071bf13c4f8a894d5561b8f2892d','changed','visit:35f68fc627264b3ba029af123b9ca1ba referral','ac013c1fcde283427149a343e2051ecadcbffba6a00f9006ce1d637fc577740d');
INSERT INTO "audit" VALUES(10,'2026-12-27T14:08:59+00:00','kiosk','changed','visit:35f68fc627264b3ba029af123b9ca1ba known findings','c4569f745da2af9d84ab93c4699abd61ea155eeb6243caad3691ab22768a102a');
CREATE TABLE calibrations (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        camera INTEGER NOT NULL REFERENCES cameras,
        record TEXT NOT NULL            -- JSON: CameraCalibration
    );
CREATE TABLE camera_desk (
        folder TEXT NOT NULL,
        holder TEXT NOT NULL,           -- the visit that was last at the camera
        since REAL NOT NULL,
        previous TEXT,                  -- the one before, until the folder has been looked at
        baseline BLOB NOT NULL          -- marks of the files that have been dealt with
    );
CREATE TABLE cameras (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        record TEXT NOT NULL            -- JSON: CameraRecord
    );
INSERT INTO "cameras" VALUES(1,'{}');
CREATE TABLE charts (
        patient TEXT NOT NULL REFERENCES patients ON DELETE CASCADE,
        address TEXT NOT NULL,          -- of a Patient on a FHIR server, who is known to be them
        made INTEGER NOT NULL,          -- by us; otherwise somebody has confirmed it
        PRIMARY KEY (patient, address)
    );
CREATE TABLE draft_files (
            draft TEXT NOT NULL REFERENCES drafts ON DELETE CASCADE,
            sha256 TEXT NOT NULL,
            data BLOB NOT NULL,
            UNIQUE (sha256, draft)
        );
CREATE TABLE drafts (
            id TEXT PRIMARY KEY,            -- of the visit that it will become
            owner TEXT NOT NULL,            -- an actor, as in the audit log
            key TEXT NOT NULL,              -- the patient's ID, normalised
            version INTEGER NOT NULL,
            touched REAL NOT NULL,
            record TEXT NOT NULL,           -- JSON: DraftRecord
            camera BLOB                     -- what lay in the camera's folder when it began
        );
CREATE TABLE failed_logins (
            key TEXT PRIMARY KEY,           -- a hash of the login that was tried
            count INTEGER NOT NULL,
            latest REAL NOT NULL
        );
CREATE TABLE filed (
        visit TEXT PRIMARY KEY REFERENCES visits (id) ON DELETE CASCADE,
        key TEXT NOT NULL,
        patient_id TEXT NOT NULL        -- under which the FHIR server has it
    );
CREATE TABLE files (
            visit TEXT NOT NULL REFERENCES visits (id) ON DELETE CASCADE,
            name TEXT NOT NULL,
            sha256 TEXT NOT NULL,
            PRIMARY KEY (visit, name)
        ) WITHOUT ROWID;
CREATE TABLE fitted_photos (
        sha256 TEXT NOT NULL,
        calibration INTEGER NOT NULL REFERENCES calibrations,
        PRIMARY KEY (sha256, calibration)
    ) WITHOUT ROWID;
CREATE TABLE flagged_targets (target TEXT PRIMARY KEY, renewed REAL NOT NULL);
CREATE TABLE instances (
            uid TEXT PRIMARY KEY,           -- of what was sent to the PACS
            visit TEXT NOT NULL REFERENCES visits (id) ON DELETE CASCADE,
            key TEXT NOT NULL,
            patient_id TEXT NOT NULL,       -- under which it was sent
            withdrawn INTEGER NOT NULL
        );
CREATE TABLE marks (
            number INTEGER PRIMARY KEY,
            visit TEXT NOT NULL REFERENCES visits (id) ON DELETE CASCADE,
            record TEXT NOT NULL            -- JSON: Mark
        );
INSERT INTO "marks" VALUES(1,'35f68fc627264b3ba029af123b9ca1ba','{"visit_id":"35f68fc627264b3ba029af123b9ca1ba","known":{"reason":{"code":"vision","eye":"left","value":1,"conditions":[],"side_in_doubt":false,"files":[],"day":null,"measured":"6/18","level":0.477,"about":null},"since":"2026-12-27","discharged":false},"by":"Dr Sample","time":"2026-12-27T14:08:59Z"}');
CREATE TABLE outbox (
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
            cause TEXT NOT NULL DEFAULT '', since REAL NOT NULL DEFAULT 0, doubt TEXT,
            UNIQUE (visit, target)
        );
CREATE TABLE owners (
        kind TEXT NOT NULL,             -- patient, study or visit
        value TEXT NOT NULL,            -- the normalised ID, the UID or the visit's ID
        arrival INTEGER NOT NULL REFERENCES arrivals ON DELETE CASCADE,
        day TEXT NOT NULL,              -- of the photograph; empty if it is not known
        PRIMARY KEY (kind, value, arrival)
    ) WITHOUT ROWID;
CREATE TABLE patients (
            id TEXT PRIMARY KEY,            -- opaque
            key TEXT NOT NULL UNIQUE,       -- the clinic's ID, normalised
            search TEXT NOT NULL,           -- ID and name, without case or accents
            details TEXT NOT NULL           -- JSON: Patient
        );
INSERT INTO "patients" VALUES('406899b50e324cf384f389654a1b68a1','007','007 zoe sample zoe sample','{"id":"007","name":"Zoë Sample","birth_date":null,"sex":null}');
INSERT INTO "patients" VALUES('c7933be5eb114b1584ecf6ed687a21a8','2','2 omar sample omar sample','{"id":"2","name":"Omar Sample","birth_date":null,"sex":null,"issuer":"","language":"ar"}');
CREATE TABLE pauses (target TEXT PRIMARY KEY, until REAL NOT NULL);
CREATE TABLE removals (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        target TEXT NOT NULL,
        identifiers TEXT NOT NULL       -- of an erased visit's copies there; none names the patient
    );
CREATE TABLE review_drafts (
            visit TEXT NOT NULL REFERENCES visits (id) ON DELETE CASCADE,
            owner TEXT NOT NULL,
            touched REAL NOT NULL,
            record TEXT NOT NULL,           -- JSON: ReviewDraft
            PRIMARY KEY (visit, owner)
        );
CREATE TABLE reviews (
            number INTEGER PRIMARY KEY,
            visit TEXT NOT NULL REFERENCES visits (id) ON DELETE CASCADE,
            record TEXT NOT NULL            -- JSON: Review
        );
INSERT INTO "reviews" VALUES(1,'8fcb77d22bdb4a159feef85b238757a0','{"outcome":"refer","advice":"Refer to an ophthalmologist, to be seen in under 3 months. Macular oedema is suspected in the left eye. The left eye shows moderate diabetic retinopathy (grade 2).","interval":{"earliest":0,"latest":3},"reasons":[{"code":"oedema","eye":"left","value":1,"conditions":[],"side_in_doubt":false},{"code":"dr","eye":"left","value":2,"conditions":[],"side_in_doubt":false}],"notes":[],"signed_by":"Dr Okafor","time":"2026-12-26T11:56:34Z","answers":{"right":{"grade":0,"suspect":false,"others":{"oedema":false,"other_disease":false}},"left":{"grade":2,"suspect":false,"others":{"oedema":true,"other_disease":false}}},"refer_anyway":false,"note":"Made up"}');
CREATE TABLE screenings (
            visit TEXT PRIMARY KEY REFERENCES visits (id) ON DELETE CASCADE,
            record TEXT NOT NULL            -- JSON: Screening
        );
INSERT INTO "screenings" VALUES('8fcb77d22bdb4a159feef85b238757a0','{"outcome":"no_referral","advice":"Screen again in 1 to 2 years.","interval":{"earliest":12,"latest":24},"reasons":[],"notes":[],"screened_for":["dr","glaucoma","oedema","other_disease"],"intervals":{"none":{"earliest":12,"latest":24},"mild":{"earliest":6,"latest":12},"moderate":{"earliest":3,"latest":6},"severe":{"earliest":0,"latest":3},"proliferative":{"earliest":0,"latest":1},"glaucoma_suspect":{"earliest":0,"latest":3},"other_referral":{"earliest":0,"latest":3},"suspects":{}},"eyes":{"right":{"unphotographed":null,"photos":[{"name":"sample_right.jpg","sha256":"08b993fb3090e8146c1af756c8afba2b808bb2a2fcfb385957effebcdbe8a117","original":null,"field":"right-1-field.jpg","problems":[],"warnings":[],"remarks":[],"judged_for":["dr","glaucoma","oedema","other_disease"],"coded_remarks":[]}],"dr":{"grade":0,"probabilities":[0.5015612878813535,0.31191274472432134,0.18422026086918455,0.002026555686364249,0.0002791508387763752],"evidence":{"photo":0,"crop":"right-1-field.jpg","map":[[0.0,1.0],[0.5,0.0]]}},"glaucoma":{"suspect":false,"probability":0.00043925791025539463,"evidence":{"photo":0,"crop":"right-1-disc.jpg","map":[[0.0,1.0],[0.5,0.0]]}},"others":{"oedema":{"suspect":false,"probability":0.021447726137517543,"evidence":{"photo":0,"crop":"right-1-field.jpg","map":[[0.0,1.0],[0.5,0.0]]}},"other_disease":{"suspect":false,"probability":0.004701436420643855,"evidence":{"photo":0,"crop":"right-1-field.jpg","map":[[0.0,1.0],[0.5,0.0]]}}}},"left":{"unphotographed":null,"photos":[{"name":"sample_left.jpg","sha256":"38a07f36f27f095e818aea7b96d34202c05176d30253c66733f2e00379e9e0e6","original":null,"field":"left-1-field.jpg","problems":[],"warnings":[],"remarks":[],"judged_for":["dr","glaucoma","oedema","other_disease"],"coded_remarks":[]}],"dr":{"grade":0,"probabilities":[0.6475177334167566,0.27946302149969604,0.07147150696242627,0.0010663210927604565,0.00048141702836066895],"evidence":{"photo":0,"crop":"left-1-field.jpg","map":[[0.0,1.0],[0.5,0.0]]}},"glaucoma":{"suspect":false,"probability":0.00037295840251483456,"evidence":{"photo":0,"crop":"left-1-disc.jpg","map":[[0.0,1.0],[0.5,0.0]]}},"others":{"oedema":{"suspect":false,"probability":0.006225176933802247,"evidence":{"photo":0,"crop":"left-1-field.jpg","map":[[0.0,1.0],[0.5,0.0]]}},"other_disease":{"suspect":false,"probability":0.007565032063480427,"evidence":{"photo":0,"crop":"left-1-field.jpg","map":[[0.0,1.0],[0.5,0.0]]}}}}},"bundle_name":"funduscope-edge","bundle_sha256":"9b31a4d715db6391b634c85ad8215fae9137e4485d817c71c97c78bd47a8157e","calibrated":true,"backend":"cpu","one_side":false}');
INSERT INTO "screenings" VALUES('35f68fc627264b3ba029af123b9ca1ba','{"outcome":"refer","advice":"Refer to an ophthalmologist, to be seen in under 6 weeks. Vision in the left eye is poor (6/18).","interval":{"earliest":0,"latest":1,"days":[0,42]},"reasons":[{"code":"vision","eye":"left","value":1,"conditions":[],"side_in_doubt":false,"files":[],"day":null,"measured":"6/18","level":0.477,"about":null}],"notes":[],"screened_for":["dr","glaucoma","oedema","other_disease"],"intervals":{"none":{"earliest":12,"latest":24},"mild":{"earliest":6,"latest":12},"moderate":{"earliest":3,"latest":6},"severe":{"earliest":0,"latest":3},"proliferative":{"earliest":0,"latest":1},"glaucoma_suspect":{"earliest":0,"latest":3},"other_referral":{"earliest":0,"latest":3},"vision":{"earliest":0,"latest":1,"days":[0,42]},"suspects":{}},"eyes":{"right":{"unphotographed":null,"photos":[{"name":"photograph","sha256":"9693a2448108c1415000f023f5d86ccda1fb64f97465249cf3e18b5ae032a925","original":"right-1.jpg","field":"right-1-field.jpg","problems":[],"warnings":[],"remarks":[],"judged_for":["dr","glaucoma","oedema","other_disease"],"coded_remarks":[],"camera":"","taken_with":{"signature":"700x700","name":"","turned":false,"calibration":null,"calibrated_on":null},"landmarks":{"disc":[0.7057,-0.0602],"fovea":[-0.0002,-0.0068],"disc_radius":0.1362,"faint_fovea":false}}],"dr":{"grade":0,"probabilities":[0.8352434454786881,0.10625454475246769,0.05844239967881598,0.00005841226694439751,1.197823083814172e-6],"evidence":{"photo":0,"crop":"right-1-field.jpg","map":[[0.0,1.0],[1.0,0.0]]}},"glaucoma":{"suspect":false,"probability":0.0011638787265613414,"evidence":{"photo":0,"crop":"right-1-disc.jpg","map":[[0.0,1.0],[1.0,0.0]]}},"others":{"oedema":{"suspect":false,"probability":0.0017342155746908035,"evidence":{"photo":0,"crop":"right-1-field.jpg","map":[[0.0,1.0],[1.0,0.0]]}},"other_disease":{"suspect":false,"probability":0.0028075666689385626,"evidence":{"photo":0,"crop":"right-1-field.jpg","map":[[0.0,1.0],[1.0,0.0]]}}}},"left":{"unphotographed":null,"photos":[{"name":"photograph","sha256":"d91602f4078b3156b119e361f4eacbe8c065e39ff99fa9fc87a0db032f033627","original":"left-1.jpg","field":"left-1-field.jpg","problems":[],"warnings":[],"remarks":[],"judged_for":["dr","glaucoma","oedema","other_disease"],"coded_remarks":[],"camera":"","taken_with":{"signature":"700x700","name":"","turned":false,"calibration":null,"calibrated_on":null},"landmarks":{"disc":[-0.7074,-0.0509],"fovea":[0.005,-0.0077],"disc_radius":0.1375,"faint_fovea":false}}],"dr":{"grade":0,"probabilities":[0.8840227907261345,0.0775237099071228,0.038430730793708796,0.000022345016657595568,4.2355637635553504e-7],"evidence":{"photo":0,"crop":"left-1-field.jpg","map":[[0.0,1.0],[1.0,0.0]]}},"glaucoma":{"suspect":false,"probability":0.0011299011988279777,"evidence":{"photo":0,"crop":"left-1-disc.jpg","map":[[0.0,1.0],[1.0,0.0]]}},"others":{"oedema":{"suspect":false,"probability":0.002294185160360095,"evidence":{"photo":0,"crop":"left-1-field.jpg","map":[[0.0,1.0],[1.0,0.0]]}},"other_disease":{"suspect":false,"probability":0.0029452420130710675,"evidence":{"photo":0,"crop":"left-1-field.jpg","map":[[0.0,1.0],[1.0,0.0]]}}}}},"bundle_name":"funduscope-edge","bundle_sha256":"5e2b7c9d844542d03b6ff4e4be8ed3df8f01e3fd1b845e81830f58fd02ca3610","calibrated":true,"backend":"cpu","one_side":false,"gpu_failed":false,"photographed":null,"order":null,"revised":[],"vision":{"acuity":{"left":{"written":"6/18","logmar":0.477}},"symptoms":"none","pressure":{"right":17.0}},"known":[]}');
CREATE TABLE settings (id INTEGER PRIMARY KEY CHECK (id = 1), record TEXT NOT NULL);
INSERT INTO "settings" VALUES(1,'{"clinic_name":"Hillside","switched_off":[],"intervals":{"none":{"earliest":12,"latest":24},"mild":{"earliest":6,"latest":12},"moderate":{"earliest":3,"latest":6},"severe":{"earliest":0,"latest":3},"proliferative":{"earliest":0,"latest":1},"glaucoma_suspect":{"earliest":0,"latest":3},"other_referral":{"earliest":0,"latest":3},"vision":{"earliest":0,"latest":3},"suspects":{"oedema":{"earliest":0,"latest":2}}},"camera_folder":null,"idle_minutes":10.0,"language":"es","acuity_scale":"logmar"}');
CREATE TABLE camera_visits (
        visit TEXT NOT NULL REFERENCES visits (id) ON DELETE CASCADE,
        camera INTEGER NOT NULL REFERENCES cameras,
        day TEXT NOT NULL,              -- of the photographs
        number INTEGER NOT NULL,        -- the visit's
        photos TEXT NOT NULL,           -- JSON: the eye and position of each that it took
        referred INTEGER NOT NULL,
        refused INTEGER NOT NULL,
        overruled INTEGER,              -- NULL until signed, or if the model gave no answer
        PRIMARY KEY (visit, camera)
    );
INSERT INTO "camera_visits" VALUES('35f68fc627264b3ba029af123b9ca1ba',1,'2026-12-27',2,'[["right", 0], ["left", 0]]',0,0,NULL);
CREATE TABLE signatures (
        signature TEXT PRIMARY KEY,     -- a file's tags or size
        camera INTEGER NOT NULL REFERENCES cameras ON DELETE CASCADE
    );
INSERT INTO "signatures" VALUES('700x700',1);
CREATE TABLE site (
            urn TEXT NOT NULL,              -- the default system of its patients' IDs
            record TEXT NOT NULL            -- JSON: Connections
        );
INSERT INTO "site" VALUES('urn:uuid:0496b395-81a8-46b5-b226-eae88b0a56b2','{}');
CREATE TABLE steps (
            number INTEGER PRIMARY KEY,
            visit TEXT NOT NULL REFERENCES visits (id) ON DELETE CASCADE,
            record TEXT NOT NULL            -- JSON: Step
        );
INSERT INTO "steps" VALUES(1,'8fcb77d22bdb4a159feef85b238757a0','{"stage":"not_recorded","by":"","time":"2026-12-27T14:08:53Z","day":"2026-12-27","note":"","found":{}}');
INSERT INTO "steps" VALUES(2,'35f68fc627264b3ba029af123b9ca1ba','{"stage":"booked","by":"Ada","time":"2026-12-27T14:08:59Z","day":"2026-12-27","note":"Made up","found":{}}');
INSERT INTO "steps" VALUES(3,'35f68fc627264b3ba029af123b9ca1ba','{"stage":"seen","by":"Ada","time":"2026-12-27T14:08:59Z","day":"2026-12-27","note":"","found":{"left":{"grade":1,"suspect":null,"others":{}}}}');
CREATE TABLE superseded (
            visit TEXT NOT NULL REFERENCES visits (id) ON DELETE CASCADE,
            record TEXT NOT NULL            -- JSON: the Screening before a late photograph
        );
CREATE TABLE tellings (
            number INTEGER PRIMARY KEY,
            visit TEXT NOT NULL REFERENCES visits (id) ON DELETE CASCADE,
            reviews INTEGER,                -- signed by then; NULL when it moves to another patient
            actor TEXT NOT NULL,
            time TEXT NOT NULL
        );
INSERT INTO "tellings" VALUES(1,'35f68fc627264b3ba029af123b9ca1ba',0,'4645071bf13c4f8a894d5561b8f2892d','2026-12-27T14:08:59+00:00');
CREATE TABLE tokens (
            id TEXT PRIMARY KEY,
            account TEXT NOT NULL REFERENCES accounts,
            name TEXT NOT NULL,
            issued TEXT NOT NULL,
            hash TEXT NOT NULL UNIQUE
        );
CREATE TABLE touched (kind TEXT NOT NULL, value TEXT NOT NULL);
CREATE TABLE visits (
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
        , clinic TEXT NOT NULL DEFAULT '', photographed TEXT NOT NULL DEFAULT '', stage TEXT, stage_day TEXT, deadline TEXT, confirmed INTEGER, same_day INTEGER NOT NULL DEFAULT 0, heard TEXT, study TEXT NOT NULL DEFAULT '', last_arrival INTEGER NOT NULL DEFAULT 0);
INSERT INTO "visits" VALUES(1,'8fcb77d22bdb4a159feef85b238757a0','406899b50e324cf384f389654a1b68a1','2026-12-26T11:56:34+00:00','refer','no_referral',0,0,0,1,1,NULL,'Hillside','2026-12-26','not_recorded','2026-12-27','2027-03-26',NULL,0,'{"outcome":"no_referral","days":730,"findings":[]}','',0);
INSERT INTO "visits" VALUES(2,'35f68fc627264b3ba029af123b9ca1ba','c7933be5eb114b1584ecf6ed687a21a8','2026-12-27T14:08:59+00:00','refer','refer',0,1,NULL,0,1,'2027-12-27','Hillside','2026-12-27','seen','2026-12-27','2027-02-07',1,0,'{"outcome":"refer","days":42,"findings":[]}','',0);
CREATE INDEX visits_by_patient ON visits (patient);
CREATE INDEX visits_by_due ON visits (due) WHERE latest;
CREATE INDEX visits_to_tell ON visits (number) WHERE to_tell;
CREATE INDEX reviews_by_visit ON reviews (visit);
CREATE INDEX files_by_checksum ON files (sha256);
CREATE TRIGGER audit_no_update BEFORE UPDATE ON audit
            BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;
CREATE TRIGGER audit_no_delete BEFORE DELETE ON audit
            BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;
CREATE INDEX tellings_by_visit ON tellings (visit);
CREATE INDEX arrivals_by_study ON arrivals (study);
CREATE INDEX arrivals_by_draft ON arrivals (draft);
CREATE INDEX arrivals_by_visit ON arrivals (visit);
CREATE INDEX outbox_waiting ON outbox (target) WHERE waiting;
CREATE INDEX instances_by_visit ON instances (visit);
CREATE INDEX steps_by_visit ON steps (visit);
CREATE INDEX marks_by_visit ON marks (visit);
CREATE INDEX signatures_by_camera ON signatures (camera);
CREATE INDEX sightings_in_order ON camera_visits (camera, day, number);
CREATE TRIGGER fitted_photos_erased AFTER DELETE ON files
    BEGIN DELETE FROM fitted_photos WHERE sha256 = old.sha256; END;
CREATE TRIGGER cameras_unseen AFTER DELETE ON camera_visits BEGIN
        DELETE FROM cameras WHERE number = old.camera
        AND coalesce(json_extract(record, '$.name'), '') = ''
        AND NOT EXISTS (SELECT 1 FROM camera_visits WHERE camera = old.camera);
    END;
CREATE INDEX visits_by_day ON visits (photographed);
CREATE INDEX visits_by_study ON visits (study);
CREATE INDEX visits_to_follow ON visits (patient, to_tell, latest, due, stage,
        stage_day, deadline, outcome, same_day, photographed)
    WHERE to_tell OR latest OR stage IS NOT NULL;
CREATE INDEX arrivals_by_state ON arrivals (state);
CREATE INDEX arrivals_by_source ON arrivals (source);
CREATE INDEX arrivals_by_uid ON arrivals (uid);
CREATE INDEX arrivals_by_sha256 ON arrivals (sha256);
CREATE INDEX owners_by_arrival ON owners (arrival);
CREATE TRIGGER owners_insert AFTER INSERT ON owners
        BEGIN INSERT INTO touched VALUES (new.kind, new.value); END;
CREATE TRIGGER owners_delete AFTER DELETE ON owners
        BEGIN INSERT INTO touched VALUES (old.kind, old.value); END;
CREATE TRIGGER arrivals_update AFTER UPDATE ON arrivals
    BEGIN INSERT INTO touched SELECT kind, value FROM owners WHERE arrival = new.number; END;
CREATE VIEW key_holders AS SELECT password_hash FROM accounts WHERE active AND role = 'admin';
CREATE TABLE upkeep (name TEXT PRIMARY KEY, day TEXT NOT NULL);
CREATE TABLE leftovers (
        patient TEXT PRIMARY KEY REFERENCES patients ON DELETE CASCADE,
        moved_to TEXT NOT NULL REFERENCES patients ON DELETE CASCADE  -- who got their last visit
    );
CREATE TABLE mentions (
        key TEXT NOT NULL,              -- a patient's ID, normalised
        subject TEXT NOT NULL,          -- a file or an unsaved visit, as the audit log names it
        PRIMARY KEY (key, subject)
    ) WITHOUT ROWID;
CREATE INDEX mentions_by_subject ON mentions (subject);
CREATE TRIGGER owners_mention AFTER INSERT ON owners WHEN new.kind = 'patient' BEGIN
    INSERT OR IGNORE INTO mentions VALUES (new.value, 'file:' || new.arrival); END;
CREATE TRIGGER drafts_mention AFTER INSERT ON drafts BEGIN
    INSERT OR IGNORE INTO mentions VALUES (new.key, 'unsaved:' || new.id); END;
CREATE TRIGGER drafts_corrected AFTER UPDATE OF key ON drafts BEGIN
    UPDATE mentions SET key = new.key WHERE subject = 'unsaved:' || new.id; END;
CREATE TABLE register (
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
    );
CREATE INDEX register_for_recall ON register (patient, invitations, status, until, due);
CREATE INDEX register_set_aside ON register (status, until) WHERE status != 'eligible';
CREATE INDEX register_by_place ON register (place);
INSERT INTO register (patient) SELECT id FROM patients;
CREATE TABLE contacts (
        number INTEGER PRIMARY KEY,
        patient TEXT NOT NULL REFERENCES patients ON DELETE CASCADE,
        kind TEXT NOT NULL,
        day TEXT NOT NULL,
        time TEXT NOT NULL,             -- the same for a batch
        actor TEXT NOT NULL,
        note TEXT NOT NULL
    );
CREATE INDEX contacts_by_patient ON contacts (patient);
CREATE TABLE register_columns (ours TEXT PRIMARY KEY, heading TEXT NOT NULL);
ALTER TABLE visits ADD COLUMN retinopathy INTEGER NOT NULL DEFAULT 0;
CREATE TABLE opinions (
        number INTEGER PRIMARY KEY,
        visit TEXT NOT NULL REFERENCES visits (id) ON DELETE CASCADE,
        grader TEXT NOT NULL,           -- an actor, or the other end of the programme
        record TEXT NOT NULL,           -- JSON: Review
        counts INTEGER NOT NULL,        -- until its grader signs again, or an arbiter does
        outcome TEXT NOT NULL,          -- from the photographs alone
        seconds REAL                    -- that a blind grading took
    );
CREATE INDEX opinions_by_visit ON opinions (visit);
CREATE TABLE claims (
        visit TEXT PRIMARY KEY REFERENCES visits (id) ON DELETE CASCADE,
        grader TEXT NOT NULL,
        since REAL NOT NULL
    );
CREATE TABLE unblinded (
        visit TEXT NOT NULL REFERENCES visits (id) ON DELETE CASCADE,
        grader TEXT NOT NULL,           -- who has seen its answers
        PRIMARY KEY (visit, grader)
    ) WITHOUT ROWID;
CREATE TABLE identity (
        id TEXT NOT NULL,               -- ours in the programme; there is at most one row
        decrypter TEXT NOT NULL,
        signer TEXT NOT NULL,
        revision INTEGER NOT NULL DEFAULT 0  -- the last that was given out
    );
CREATE TABLE peers (
        id TEXT PRIMARY KEY,
        name TEXT NOT NULL,
        is_centre INTEGER NOT NULL,
        recipient TEXT NOT NULL,
        verifier TEXT NOT NULL,
        site TEXT,                      -- of the records that first used the invitation
        revoked INTEGER NOT NULL DEFAULT 0,
        heard REAL,
        counts TEXT                     -- JSON: of a clinic's register
    );
CREATE TABLE outgoing (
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
    );
CREATE INDEX outgoing_waiting ON outgoing (peer) WHERE stale OR receipted < revision;
CREATE TRIGGER outgoing_waits_again AFTER UPDATE OF stale ON outgoing
    WHEN new.stale AND NOT old.stale AND old.receipted >= old.revision
    BEGIN UPDATE outgoing SET since = unixepoch() WHERE rowid = new.rowid; END;
CREATE TABLE incoming (
        peer TEXT NOT NULL REFERENCES peers ON DELETE CASCADE,
        kind TEXT NOT NULL,
        key TEXT NOT NULL,              -- opaque, and so it outlasts an erasure
        revision INTEGER NOT NULL,
        PRIMARY KEY (peer, kind, key)
    ) WITHOUT ROWID;
CREATE TABLE shared_visits (
        visit TEXT PRIMARY KEY REFERENCES visits (id) ON DELETE CASCADE,
        basis TEXT,                     -- at the centre: what a grade would be made on
        grade TEXT,                     -- names the centre's last grade, or the last applied
        held TEXT                       -- at the clinic, JSON: a Review of an earlier state
    );
CREATE INDEX shared_visits_held ON shared_visits (visit) WHERE held IS NOT NULL;
ALTER TABLE patients ADD COLUMN member TEXT;
ALTER TABLE visits ADD COLUMN member TEXT;
ALTER TABLE visits ADD COLUMN awaits TEXT NOT NULL DEFAULT '';
ALTER TABLE visits ADD COLUMN taken_with TEXT NOT NULL DEFAULT '';
ALTER TABLE visits ADD COLUMN stratum INTEGER;
ALTER TABLE visits ADD COLUMN reference INTEGER;
ALTER TABLE visits ADD COLUMN final TEXT;
ALTER TABLE visits ADD COLUMN graded TEXT;
ALTER TABLE visits ADD COLUMN told TEXT;
CREATE INDEX visits_to_review ON visits (awaits, same_day, outcome, photographed, id)
    WHERE to_review;
CREATE INDEX patients_by_search ON patients (key, search, id) WHERE member IS NULL;
CREATE TRIGGER patients_registered AFTER INSERT ON patients WHEN new.member IS NULL
    BEGIN INSERT INTO register (patient) VALUES (new.id); END;
DROP INDEX visits_to_follow;
CREATE INDEX visits_to_follow ON visits (patient, to_tell, latest, due, stage,
        stage_day, deadline, outcome, same_day, photographed, member)
    WHERE (to_tell OR latest OR stage IS NOT NULL) AND member IS NULL;
CREATE TRIGGER visit_changed AFTER UPDATE OF patient, outcome, stage, awaits, to_review, told ON visits BEGIN
        INSERT INTO outgoing (peer, kind, key) SELECT peers.id, 'visit', own.id
        FROM peers CROSS JOIN (SELECT new.id AS id) AS own WHERE is_centre ON CONFLICT DO UPDATE SET stale = 1;
    END;
CREATE TRIGGER visit_erased AFTER DELETE ON visits BEGIN
        INSERT INTO outgoing (peer, kind, key) SELECT peers.id, 'visit', own.id
        FROM peers CROSS JOIN (SELECT old.id AS id) AS own WHERE is_centre ON CONFLICT DO UPDATE SET stale = 1;
    END;
CREATE TRIGGER patient_changed AFTER UPDATE ON patients BEGIN
        INSERT INTO outgoing (peer, kind, key) SELECT peers.id, 'visit', own.id
        FROM peers CROSS JOIN (SELECT id FROM visits WHERE patient = new.id) AS own WHERE is_centre ON CONFLICT DO UPDATE SET stale = 1;
    END;
CREATE TRIGGER grade_made AFTER INSERT ON reviews BEGIN
        UPDATE shared_visits SET grade = hex(randomblob(8))
        WHERE visit = new.visit AND basis IS NOT NULL;
        INSERT INTO outgoing (peer, kind, key) SELECT member, 'grade', id FROM visits
        WHERE id = new.visit AND member IS NOT NULL ON CONFLICT DO UPDATE SET stale = 1;
    END;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('visits',2);
INSERT INTO "sqlite_sequence" VALUES('audit',10);
INSERT INTO "sqlite_sequence" VALUES('cameras',1);
INSERT INTO "sqlite_sequence" VALUES('arrivals',0);
COMMIT;
PRAGMA application_id = 1179995716;
PRAGMA user_version = 4;
