-- When the site said that its refusal ends, which lifts nothing; and what helps, if not the usual.
ALTER TABLE accounts ADD COLUMN pause_until DOUBLE PRECISION;
ALTER TABLE accounts ADD COLUMN pause_advice TEXT;

-- What else a permit is bound to. NULL binds nothing.
ALTER TABLE permits ADD COLUMN set_up TEXT;
ALTER TABLE permits ADD COLUMN session TEXT;
-- The user's label for where the history came from.
ALTER TABLE permits ADD COLUMN source TEXT;
