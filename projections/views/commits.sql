-- name: tables
CREATE TABLE commits (
    position bigint NOT NULL,
    at timestamptz NOT NULL,
    dated timestamptz NOT NULL,
    contributors integer NOT NULL,
    partial boolean NOT NULL,
    space text COLLATE "C" NOT NULL,
    hash text COLLATE "C" NOT NULL,
    session text,
    branch text,
    links bigint[] NOT NULL,
    body bytea NOT NULL,
    PRIMARY KEY (space, partial, hash)
);
ALTER TABLE commits ALTER body SET STATISTICS 0;

-- name: indexes
CREATE INDEX commits_by_time ON commits (space, at, position);
CREATE INDEX commits_by_link ON commits USING gin (links) WITH (gin_pending_list_limit = 256);

-- name: write
INSERT INTO commits AS old (space, hash, partial, position, at, dated, session, branch, links, body, contributors)
SELECT space, hash, partial, position, at, dated, session, branch, links::bigint[], body, contributors
FROM (
    SELECT unnest($1::bigint[]), unnest($2::text[]), unnest($3::boolean[]), unnest($4::text[]), unnest($5::text[]),
           unnest($6::integer[])
) new (position, hash, partial, branch, links, contributors)
JOIN log.recorded USING (position)
ON CONFLICT (space, partial, hash) DO UPDATE
SET (position, at, dated, session, branch, links, body, contributors) = (
    excluded.position, excluded.at, excluded.dated, excluded.session, excluded.branch, excluded.links,
    excluded.body, excluded.contributors
)
WHERE excluded.contributors > old.contributors;
