-- Whether its reply has parts of the provider's own, which a later request may need back.
ALTER TABLE steps ADD COLUMN signed BIGINT NOT NULL DEFAULT 0;

CREATE INDEX steps_signed ON steps (history) WHERE signed = 1;
