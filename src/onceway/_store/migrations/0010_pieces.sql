-- Kept requests, cut into pieces so that what they share is stored once.
CREATE TABLE pieces (
    name BYTEA PRIMARY KEY,
    uses INTEGER NOT NULL,                      -- by requests and by other pieces
    data BYTEA NOT NULL                         -- bytes of a request, or the names of pieces
);

-- NULL for a request that was kept whole, in `body`.
ALTER TABLE requests ADD COLUMN root BYTEA;
