-- At most one row, by which a home knows its PostgreSQL database under any address.
CREATE TABLE identity (
    id TEXT PRIMARY KEY
);
