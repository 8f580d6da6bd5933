-- The ledger's figures for an answered step at which a prefix changed. A report would else look each one up.
CREATE TABLE misses (
    seq                INTEGER PRIMARY KEY,     -- that of the step
    at                 DOUBLE PRECISION NOT NULL,
    prices             TEXT,
    input_tokens       BIGINT,
    cache_hit_tokens   BIGINT,
    cache_write_tokens BIGINT,
    earlier_tokens     BIGINT                   -- the input of the request that it no longer begins with
);

INSERT INTO misses (seq, at, prices, input_tokens, cache_hit_tokens, cache_write_tokens, earlier_tokens)
SELECT opened, steps.created_at, prices, input_tokens, cache_hit_tokens, cache_write_tokens, (
    SELECT input_tokens FROM ledger AS paid WHERE paid.attempt = (
        SELECT attempt FROM steps AS past WHERE past.session = steps.session AND past.session <> ''
            AND past.seq < steps.seq AND past.messages = prefixes.earlier ORDER BY past.seq DESC LIMIT 1
    )
)
FROM prefixes CROSS JOIN steps LEFT JOIN ledger ON ledger.attempt = steps.attempt
WHERE steps.seq = opened AND cause IS NOT NULL AND mark IS NOT NULL;
