-- One row for each attempt that reached the point of sending. Money is in whole numbers, so sums are exact.
CREATE TABLE ledger (
    seq               INTEGER PRIMARY KEY,
    attempt           TEXT NOT NULL UNIQUE,
    at                DOUBLE PRECISION NOT NULL,
    slot              BIGINT NOT NULL,              -- the quarter of an hour that holds `at`
    provider          TEXT NOT NULL,
    model             TEXT NOT NULL,
    client            TEXT NOT NULL,
    session           TEXT NOT NULL,
    turn              TEXT NOT NULL,
    step              TEXT NOT NULL,
    opens_step        INTEGER NOT NULL,
    opens_turn        INTEGER NOT NULL,
    messages          INTEGER NOT NULL,
    input_bound       BIGINT NOT NULL,
    output_bound      BIGINT NOT NULL,
    currency          TEXT NOT NULL,                -- '' without a price
    prices            TEXT,                         -- JSON, as they stood at sending
    reserved          BIGINT NOT NULL,              -- billionths that the caps hold for an unknown cost
    spent             BIGINT NOT NULL DEFAULT 0,    -- billionths of a known cost, rounded up
    usage_state       TEXT NOT NULL DEFAULT 'missing',
    usage             TEXT,                         -- JSON, as reported
    reported_model    TEXT,
    fingerprint       TEXT,
    calls             INTEGER NOT NULL DEFAULT 0,
    input_tokens      BIGINT,                       -- these four only if the usage is whole and consistent
    cache_hit_tokens  BIGINT,
    output_tokens     BIGINT,
    reasoning_tokens  BIGINT,
    basis             TEXT,                         -- NULL: the cost is unknown
    cost_micro        BIGINT NOT NULL DEFAULT 0,    -- the exact cost: millionths, and millionths of those
    cost_pico         BIGINT NOT NULL DEFAULT 0,
    baseline_off_peak BIGINT,                       -- billionths
    baseline_peak     BIGINT,
    ended             INTEGER NOT NULL DEFAULT 0,
    folded            INTEGER NOT NULL DEFAULT 0    -- it is counted in `totals`
);
CREATE INDEX ledger_by_time ON ledger (provider, at) WHERE currency <> '';
CREATE INDEX ledger_by_turn ON ledger (turn, step);
CREATE INDEX ledger_unfolded ON ledger (folded) WHERE folded = 0;

-- The running sum of a provider's ledger rows that are later than `since`.
CREATE TABLE meters (
    provider TEXT NOT NULL,
    currency TEXT NOT NULL,
    seconds  BIGINT NOT NULL,                       -- the length of the window
    since    DOUBLE PRECISION NOT NULL,
    spent    BIGINT NOT NULL,
    reserved BIGINT NOT NULL,
    PRIMARY KEY (provider, currency, seconds)
);

CREATE TABLE session_meters (
    provider    TEXT NOT NULL,
    client      TEXT NOT NULL,
    session     TEXT NOT NULL,
    currency    TEXT NOT NULL,
    used_at     DOUBLE PRECISION NOT NULL,
    generations BIGINT NOT NULL,
    spent       BIGINT NOT NULL,
    reserved    BIGINT NOT NULL,
    PRIMARY KEY (provider, client, session, currency)
);

-- The folded ledger rows, summed three times over: by model (detail 0), by session (1) and by turn (2).
CREATE TABLE totals (
    detail            INTEGER NOT NULL,
    slot              BIGINT NOT NULL,
    provider          TEXT NOT NULL,
    model             TEXT NOT NULL,
    currency          TEXT NOT NULL,
    session           TEXT NOT NULL,
    turn              TEXT NOT NULL,
    first_at          DOUBLE PRECISION NOT NULL,
    attempts          BIGINT NOT NULL,
    requests          BIGINT NOT NULL,
    turns             BIGINT NOT NULL,
    messages          BIGINT NOT NULL,
    calls             BIGINT NOT NULL,
    complete          BIGINT NOT NULL,
    no_cache_split    BIGINT NOT NULL,
    inconsistent      BIGINT NOT NULL,
    zero              BIGINT NOT NULL,
    missing           BIGINT NOT NULL,
    input_tokens      BIGINT NOT NULL,
    split_tokens      BIGINT NOT NULL,              -- the input whose hits are known
    cache_hit_tokens  BIGINT NOT NULL,
    output_tokens     BIGINT NOT NULL,
    reasoning_tokens  BIGINT NOT NULL,
    with_reasoning    BIGINT NOT NULL,
    priced            BIGINT NOT NULL,
    estimated         BIGINT NOT NULL,
    cost_micro        BIGINT NOT NULL,
    cost_pico         BIGINT NOT NULL,
    with_baseline     BIGINT NOT NULL,
    baseline_off_peak BIGINT NOT NULL,
    baseline_peak     BIGINT NOT NULL,
    PRIMARY KEY (detail, slot, provider, model, currency, session, turn)
);
