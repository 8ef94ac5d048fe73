-- Version 1 of the store.

-- One invocation of a command on one device.
CREATE TABLE runs (
  id INTEGER PRIMARY KEY,
  started TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ', 'now')),
  command TEXT NOT NULL,
  task TEXT NOT NULL,
  task_hash TEXT NOT NULL,
  device TEXT NOT NULL,
  device_name TEXT NOT NULL,
  device_fingerprint TEXT NOT NULL,
  seed TEXT NOT NULL,
  -- What --json prints. Null until the run ends.
  summary TEXT
);

CREATE TABLE kernels (
  hash TEXT PRIMARY KEY,
  name TEXT NOT NULL,
  source TEXT NOT NULL
);

-- One kernel with its params, judged at one depth.
CREATE TABLE evaluations (
  id INTEGER PRIMARY KEY,
  run INTEGER NOT NULL REFERENCES runs,
  ended TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ', 'now')),
  kernel TEXT NOT NULL REFERENCES kernels,
  depth TEXT NOT NULL,
  verdict TEXT NOT NULL,
  -- A hash of all that could change the result. Null for a result that must not be used again.
  key TEXT,
  -- The JSON record.
  result TEXT NOT NULL
);

CREATE INDEX evaluations_by_key ON evaluations (key) WHERE key IS NOT NULL;
CREATE INDEX evaluations_by_run ON evaluations (run);
