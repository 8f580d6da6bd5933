ALTER TABLE ledger ADD COLUMN cache_write_tokens BIGINT;
ALTER TABLE ledger ADD COLUMN purpose TEXT NOT NULL DEFAULT 'answer';

-- Its step had had an attempt that may have been billed.
ALTER TABLE ledger ADD COLUMN again INTEGER NOT NULL DEFAULT 0;

-- For a request that costs money: what a later one that extends it is known by, and its bound by size alone.
ALTER TABLE ledger ADD COLUMN history TEXT;
ALTER TABLE ledger ADD COLUMN sized_bound BIGINT NOT NULL DEFAULT 0;
CREATE INDEX ledger_by_history ON ledger (history) WHERE history IS NOT NULL;

-- The request asked for cache writes that last an hour, and allowed this many uses of server tools.
ALTER TABLE ledger ADD COLUMN hour_cache INTEGER NOT NULL DEFAULT 0;
ALTER TABLE ledger ADD COLUMN tool_uses BIGINT NOT NULL DEFAULT 0;

CREATE INDEX attempts_further ON attempts (provider, purpose, state) WHERE purpose <> 'answer';

ALTER TABLE totals ADD COLUMN cache_write_tokens BIGINT NOT NULL DEFAULT 0;
ALTER TABLE totals ADD COLUMN with_writes BIGINT NOT NULL DEFAULT 0;
ALTER TABLE totals ADD COLUMN resends BIGINT NOT NULL DEFAULT 0;
ALTER TABLE totals ADD COLUMN repairs BIGINT NOT NULL DEFAULT 0;
ALTER TABLE totals ADD COLUMN fallbacks BIGINT NOT NULL DEFAULT 0;
ALTER TABLE totals ADD COLUMN extra BIGINT NOT NULL DEFAULT 0;
ALTER TABLE totals ADD COLUMN extra_priced BIGINT NOT NULL DEFAULT 0;
ALTER TABLE totals ADD COLUMN extra_micro BIGINT NOT NULL DEFAULT 0;
ALTER TABLE totals ADD COLUMN extra_pico BIGINT NOT NULL DEFAULT 0;

-- The resends and repairs that were booked before these columns count too.
UPDATE ledger SET
    purpose = (SELECT purpose FROM attempts WHERE id = ledger.attempt),
    again = CASE WHEN EXISTS (
        SELECT 1 FROM ledger AS earlier
        WHERE earlier.turn = ledger.turn AND earlier.step = ledger.step
            AND earlier.seq < ledger.seq AND earlier.usage_state <> 'void'
    ) THEN 1 ELSE 0 END
WHERE attempt IN (SELECT id FROM attempts WHERE purpose <> 'answer');

INSERT INTO totals AS old (
    detail, slot, provider, model, currency, client, session, turn,
    resends, repairs, fallbacks, extra, extra_priced, extra_micro, extra_pico
)
SELECT detail, slot, provider, model, currency, client,
    CASE WHEN detail > 0 THEN session ELSE '' END,
    CASE WHEN detail > 1 THEN turn ELSE '' END,
    SUM(CASE WHEN purpose = 'resend' THEN again ELSE 0 END),
    SUM(CASE WHEN purpose = 'repair' THEN 1 ELSE 0 END),
    SUM(CASE WHEN purpose = 'fallback' THEN 1 ELSE 0 END),
    SUM(again),
    SUM(CASE WHEN basis IS NULL THEN 0 ELSE again END),
    SUM(again * cost_micro),
    SUM(again * cost_pico)
FROM ledger, (SELECT 0 AS detail UNION SELECT 1 UNION SELECT 2) AS details
WHERE folded = 1 AND purpose IN ('resend', 'repair', 'fallback') AND usage_state <> 'void'
GROUP BY 1, 2, 3, 4, 5, 6, 7, 8
ON CONFLICT (detail, slot, provider, model, currency, client, session, turn) DO UPDATE SET
    resends = excluded.resends, repairs = excluded.repairs, fallbacks = excluded.fallbacks,
    extra = excluded.extra, extra_priced = excluded.extra_priced,
    extra_micro = excluded.extra_micro, extra_pico = excluded.extra_pico;
