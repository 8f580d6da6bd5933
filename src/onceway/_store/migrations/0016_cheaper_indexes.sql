-- For each write that an index with `IN (…)` may cover, SQLite builds the list as a table of its own.
DROP INDEX attempts_unsettled;
CREATE INDEX attempts_unsettled ON attempts (state)
    WHERE (state = 'reserved' OR state = 'sent' OR state = 'received' OR state = 'unknown');
DROP INDEX attempts_failed;
CREATE INDEX attempts_failed ON attempts (step, provider, state)
    WHERE (state = 'rejected' OR state = 'refused' OR state = 'unknown' OR state = 'abandoned' OR state = 'dropped');
