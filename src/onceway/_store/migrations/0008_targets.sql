-- The model's name as asked, if it is one of the user's own. `provider` and `model` are the latest target.
ALTER TABLE steps ADD COLUMN alias TEXT;

-- When its last client left without the reply. Only replicas note it, for each other.
ALTER TABLE steps ADD COLUMN left_at DOUBLE PRECISION;

CREATE INDEX steps_undelivered ON steps (request_key) WHERE delivered_at IS NULL;
