-- name: tables
-- One row per reply, or per report of a client that counts for itself.
CREATE TABLE usage (
    message bigint NOT NULL,
    tokens bigint NOT NULL,
    position bigint NOT NULL,
    at timestamptz NOT NULL,
    dated timestamptz NOT NULL,
    reported boolean NOT NULL,
    space text COLLATE "C" NOT NULL,
    session text COLLATE "C" NOT NULL,
    cost numeric,
    model text,
    PRIMARY KEY (space, session, message)
);

CREATE TABLE marks (
    position bigint NOT NULL,
    dated timestamptz NOT NULL,
    t integer NOT NULL,
    tokens integer,
    space text COLLATE "C" NOT NULL,
    session text COLLATE "C" NOT NULL,
    type text COLLATE "C" NOT NULL,
    body bytea NOT NULL
);
ALTER TABLE marks ALTER body SET STATISTICS 0;

CREATE TABLE todo_lists (
    position bigint NOT NULL,
    at timestamptz NOT NULL,
    dated timestamptz NOT NULL,
    space text COLLATE "C" NOT NULL,
    session text COLLATE "C" NOT NULL,
    agent_id text COLLATE "C",
    body bytea NOT NULL
);
ALTER TABLE todo_lists ALTER body SET STATISTICS 0;

-- name: indexes
CREATE INDEX marks_by_session ON marks (space, session, type, t);
CREATE INDEX todo_lists_by_session ON todo_lists (space, session, at, position);

-- name: write_usage
INSERT INTO usage AS old (space, session, message, tokens, cost, reported, model, position, at, dated)
SELECT space, session, message, tokens, cost::numeric, reported, model, position, at, dated
FROM unnest($1::bigint[], $2::bigint[], $3::text[], $4::boolean[], $5::text[], $6::bigint[])
    AS new (message, tokens, cost, reported, model, position)
JOIN log.recorded USING (position)
ON CONFLICT (space, session, message) DO UPDATE
SET (tokens, cost, reported, model, position, at, dated) = (
    excluded.tokens, excluded.cost, excluded.reported, excluded.model, excluded.position, excluded.at, excluded.dated
)
WHERE excluded.tokens >= old.tokens;

-- name: write_marks
INSERT INTO marks (space, session, position, dated, t, type, tokens, body)
SELECT space, session, position, dated, t, type, tokens, body
FROM unnest($1::bigint[], $2::integer[], $3::text[], $4::integer[]) AS new (position, t, type, tokens)
JOIN log.recorded USING (position);

-- name: write_todo_lists
INSERT INTO todo_lists (space, session, position, at, dated, agent_id, body)
SELECT space, session, position, at, dated, agent_id, body
FROM unnest($1::bigint[], $2::text[]) AS new (position, agent_id)
JOIN log.recorded USING (position);
