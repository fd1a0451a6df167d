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
INSERT INTO "accounts" VALUES('8cb4716e1427443281303394e2a36ece','ada','ada','Ada','admin','$argon2id$v=19$m=65536,t=3,p=4$O6FEoGK2Tww2zaP+BPYOxw$uYvx6dbCwuHcd3ZFMlvszeoHclJVxMWOaMduf1Y9H+k',1);
CREATE TABLE audit (
            number INTEGER PRIMARY KEY AUTOINCREMENT,
            time TEXT NOT NULL,
            actor TEXT NOT NULL,
            action TEXT NOT NULL,
            subject TEXT NOT NULL,
            chain TEXT NOT NULL             -- a hash of this entry and the one before
        );
INSERT INTO "audit" VALUES(1,'2026-12-25T17:50:53+00:00','kiosk','screened','visit:4e8cfd1a9a8f45ad8a8f5f835a8bb8f9','3bb2cc2b398834b230b953a878cae69131b7762a374a33819e99fef523cc970b');
INSERT INTO "audit" VALUES(2,'2026-12-25T17:50:53+00:00','test','signed','visit:4e8cfd1a9a8f45ad8a8f5f835a8bb8f9','d7a05b4bb2c48aba22385741777674a8cf3949c5a1bd9afb8ac3fc5566b17566');
INSERT INTO "audit" VALUES(3,'2026-12-25T17:50:53+00:00','kiosk','changed','settings','5609a4d7469028bb88ad1279a8a5f4092ce7ebc38cd112f1efd4b16165e96eba');
INSERT INTO "audit" VALUES(4,'2026-12-25T17:50:53+00:00','kiosk','changed','account:8cb4716e1427443281303394e2a36ece','9c851c15302584e6a214dca32729d901ad53b5f48df2bc77b54160402f7412e8');
CREATE TABLE failed_logins (
            key TEXT PRIMARY KEY,           -- a hash of the login that was tried
            count INTEGER NOT NULL,
            latest REAL NOT NULL
        );
CREATE TABLE files (
            visit TEXT NOT NULL REFERENCES visits (id) ON DELETE CASCADE,
            name TEXT NOT NULL,
            sha256 TEXT NOT NULL,
            PRIMARY KEY (visit, name)
        ) WITHOUT ROWID;
CREATE TABLE patients (
            id TEXT PRIMARY KEY,            -- opaque
            key TEXT NOT NULL UNIQUE,       -- the clinic's ID, normalised
            search TEXT NOT NULL,           -- ID and name, without case or accents
            details TEXT NOT NULL           -- JSON: Patient
        );
INSERT INTO "patients" VALUES('533625d92d9245429103ff9d49923a54','007','007 zoe sample','{"id":"007","name":"Zoë Sample","birth_date":"1961-04-23","sex":"female"}');
CREATE TABLE reviews (
            number INTEGER PRIMARY KEY,
            visit TEXT NOT NULL REFERENCES visits (id) ON DELETE CASCADE,
            record TEXT NOT NULL            -- JSON: Review
        );
INSERT INTO "reviews" VALUES(1,'4e8cfd1a9a8f45ad8a8f5f835a8bb8f9','{"signed_by":"Dr Okafor","time":"2026-12-25T17:50:53Z","answers":{"right":{"grade":0,"suspect":false},"left":{"grade":2,"suspect":false}},"refer_anyway":false,"note":"Made up","outcome":"refer","advice":"Refer to an ophthalmologist, to be seen in 3 to 6 months.","interval":{"earliest":3,"latest":6}}');
CREATE TABLE screenings (
            visit TEXT PRIMARY KEY REFERENCES visits (id) ON DELETE CASCADE,
            record TEXT NOT NULL            -- JSON: Screening
        );
INSERT INTO "screenings" VALUES('4e8cfd1a9a8f45ad8a8f5f835a8bb8f9','{"screened_for":["dr","glaucoma"],"outcome":"no_referral","advice":"Screen again in 1 to 2 years.","interval":{"earliest":12,"latest":24},"intervals":{"none":{"earliest":12,"latest":24},"mild":{"earliest":6,"latest":12},"moderate":{"earliest":3,"latest":6},"severe":{"earliest":0,"latest":3},"proliferative":{"earliest":0,"latest":1},"glaucoma_suspect":{"earliest":0,"latest":3},"other_referral":{"earliest":0,"latest":3}},"eyes":{"right":{"unphotographed":null,"photos":[{"name":"sample_right.jpg","sha256":"08b993fb3090e8146c1af756c8afba2b808bb2a2fcfb385957effebcdbe8a117","original":null,"field":"right-1-field.jpg","problems":[],"warnings":[],"remarks":[],"judged_for":["dr","glaucoma"]}],"dr":{"grade":0,"probabilities":[0.8882174635505958,0.10265726603777187,0.008960320816921621,0.0001168724734909088,0.00004807712121955589],"evidence":{"photo":0,"crop":"right-1-field.jpg","map":[[0.001,0.0,0.033,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.013,0.042],[0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.005],[0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0],[0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0],[0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0],[0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0],[0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0],[0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0],[0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0],[0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0],[0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.004],[0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.077,0.014]]}},"glaucoma":{"suspect":false,"probability":0.041033597521076194,"evidence":{"photo":0,"crop":"right-1-disc.jpg","map":[[0.0,0.0,0.0,0.0,0.0,0.0],[0.0,0.0,0.0,0.0,0.0,0.0],[0.0,0.0,0.0,0.0,0.0,0.0],[0.0,0.0,0.0,0.0,0.0,0.0],[0.0,0.0,0.0,0.0,0.0,0.0],[0.0,0.0,0.0,0.0,0.0,0.0]]}}},"left":{"unphotographed":null,"photos":[{"name":"sample_left.jpg","sha256":"38a07f36f27f095e818aea7b96d34202c05176d30253c66733f2e00379e9e0e6","original":null,"field":"left-1-field.jpg","problems":[],"warnings":[],"remarks":[],"judged_for":["dr","glaucoma"]}],"dr":{"grade":0,"probabilities":[0.8511410500287107,0.13464563721008388,0.014006397014397194,0.00016693142477311004,0.00003998432203520619],"evidence":{"photo":0,"crop":"left-1-field.jpg","map":[[0.0,0.0,0.0,0.049,0.0,0.0,0.0,0.0,0.004,0.058,0.037,0.051],[0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.002],[0.01,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0],[0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0],[0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0],[0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0],[0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0],[0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0],[0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0],[0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.008],[0.006,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0],[0.0,0.015,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.098,0.0]]}},"glaucoma":{"suspect":false,"probability":0.02712714879064351,"evidence":{"photo":0,"crop":"left-1-disc.jpg","map":[[0.0,0.0,0.0,0.0,0.0,0.0],[0.0,0.0,0.0,0.0,0.0,0.0],[0.0,0.0,0.0,0.0,0.0,0.0],[0.0,0.0,0.0,0.0,0.0,0.0],[0.0,0.0,0.0,0.0,0.0,0.0],[0.0,0.0,0.0,0.0,0.0,0.0]]}}}},"bundle_name":"funduscope-edge","bundle_sha256":"0f9cf6661f9b65aa3b501c2ec417fc49212811121720fcb5b736050723c69e16","calibrated":true,"backend":"cpu","one_side":false}');
CREATE TABLE settings (id INTEGER PRIMARY KEY CHECK (id = 1), record TEXT NOT NULL);
INSERT INTO "settings" VALUES(1,'{"clinic_name":"Hillside","switched_off":[],"intervals":{"none":{"earliest":12,"latest":24},"mild":{"earliest":6,"latest":12},"moderate":{"earliest":3,"latest":6},"severe":{"earliest":0,"latest":3},"proliferative":{"earliest":0,"latest":1},"glaucoma_suspect":{"earliest":0,"latest":3},"other_referral":{"earliest":0,"latest":3}},"camera_folder":null,"idle_minutes":10.0}');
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
        );
INSERT INTO "visits" VALUES(1,'4e8cfd1a9a8f45ad8a8f5f835a8bb8f9','533625d92d9245429103ff9d49923a54','2026-12-25T17:50:53+00:00','refer','no_referral',0,0,0,1,1,NULL);
CREATE INDEX visits_by_patient ON visits (patient);
CREATE INDEX visits_by_due ON visits (due) WHERE latest;
CREATE INDEX visits_to_tell ON visits (number) WHERE to_tell;
CREATE INDEX reviews_by_visit ON reviews (visit);
CREATE INDEX files_by_checksum ON files (sha256);
CREATE TRIGGER audit_no_update BEFORE UPDATE ON audit
            BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;
CREATE TRIGGER audit_no_delete BEFORE DELETE ON audit
            BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('visits',1);
INSERT INTO "sqlite_sequence" VALUES('audit',4);
COMMIT;
PRAGMA application_id = 1179995716;
PRAGMA user_version = 1;
