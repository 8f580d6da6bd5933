-- Named client tokens. A row is never deleted, so a name in the journal always means one token.
CREATE TABLE tokens (
    name       TEXT PRIMARY KEY,                -- the `client` of its steps and ledger rows
    id         TEXT NOT NULL UNIQUE,            -- stands for the name where a stop cannot say it
    hash       TEXT NOT NULL UNIQUE,
    created_at DOUBLE PRECISION NOT NULL,
    revoked_at DOUBLE PRECISION,
    budget     TEXT NOT NULL                    -- JSON: for each currency, its caps
);

-- As `meters`, over all providers.
CREATE TABLE token_meters (
    client   TEXT NOT NULL,
    currency TEXT NOT NULL,
    seconds  BIGINT NOT NULL,
    since    DOUBLE PRECISION NOT NULL,
    spent    BIGINT NOT NULL,
    reserved BIGINT NOT NULL,
    PRIMARY KEY (client, currency, seconds)
);
CREATE INDEX ledger_by_token ON ledger (client, currency, at) WHERE client <> 'owner';

-- The totals' key gains the client. SQLite cannot alter a key, so the table is made anew.
ALTER TABLE totals RENAME TO owners_totals;
CREATE TABLE totals AS SELECT CAST('owner' AS TEXT) AS client, owners_totals.* FROM owners_totals;
DROP TABLE owners_totals;
CREATE UNIQUE INDEX totals_by_key ON totals (detail, slot, provider, model, currency, client, session, turn);
