-- name: tables
CREATE TABLE checkpoints (
    file bigint NOT NULL,
    position bigint NOT NULL,
    at timestamptz NOT NULL,
    dated timestamptz NOT NULL,
    space text COLLATE "C" NOT NULL,
    actor text NOT NULL,
    session text COLLATE "C",
    terminal text COLLATE "C",
    change_id text COLLATE "C",  -- the edit that it precedes; null for a client's guess
    path text NOT NULL,
    checkpoint_type text NOT NULL,
    git_ref text,
    hash text COLLATE "C",
    body bytea NOT NULL
);
ALTER TABLE checkpoints ALTER body SET STATISTICS 0, ALTER body SET STORAGE MAIN;
CREATE UNIQUE INDEX checkpoints_by_change ON checkpoints (space, change_id, hash) WHERE change_id IS NOT NULL;

CREATE TABLE checkpoint_links (
    file bigint NOT NULL,
    dated timestamptz NOT NULL,
    space text COLLATE "C" NOT NULL,
    session text COLLATE "C" NOT NULL,
    git_ref text NOT NULL,
    PRIMARY KEY (space, file, session)
);

-- name: indexes
CREATE INDEX checkpoints_by_file ON checkpoints (space, file, at, position);
CREATE INDEX checkpoints_by_session ON checkpoints (space, session) WHERE session IS NOT NULL;
CREATE INDEX checkpoints_by_terminal ON checkpoints (space, terminal) WHERE terminal IS NOT NULL;

-- name: write
INSERT INTO checkpoints (
    space, file, position, at, dated, actor, session, terminal, change_id, path, checkpoint_type, git_ref, hash, body
)
SELECT space, file, position, at, dated, actor, session, terminal, change_id, path, checkpoint_type, git_ref, hash, body
FROM unnest($1::bigint[], $2::bigint[], $3::text[], $4::text[], $5::text[], $6::text[], $7::text[], $8::text[])
    AS new (position, file, terminal, change_id, path, checkpoint_type, git_ref, hash)
JOIN log.recorded USING (position)
ON CONFLICT DO NOTHING;

-- name: write_links
INSERT INTO checkpoint_links (space, file, session, dated, git_ref)
SELECT * FROM unnest($1::text[], $2::bigint[], $3::text[], $4::timestamptz[], $5::text[])
ON CONFLICT DO NOTHING;
