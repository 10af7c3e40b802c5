-- Why samples waited. docs/storage.md describes the blobs.

CREATE TABLE evidence (
	id INTEGER PRIMARY KEY,
	hash INTEGER NOT NULL,
	figures BLOB NOT NULL
);
CREATE INDEX evidence_by_hash ON evidence (hash);

-- A number for each cell or sample. NULL if none of them has a diagnosis.
ALTER TABLE detail ADD COLUMN diagnoses BLOB;
ALTER TABLE recording ADD COLUMN diagnoses BLOB;
