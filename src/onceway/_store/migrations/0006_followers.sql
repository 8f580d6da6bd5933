-- When a client of another replica was last seen waiting for the step.
ALTER TABLE steps ADD COLUMN followed_at DOUBLE PRECISION;
