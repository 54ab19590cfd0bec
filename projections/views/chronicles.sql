-- name: tables
-- A deleted chronicle keeps its row, which joins its chain and keeps its draft from coming back.
CREATE TABLE chronicles (
    space text COLLATE "C" NOT NULL,
    session text COLLATE "C" NOT NULL,
    number integer NOT NULL,
    id text COLLATE "C" NOT NULL,
    created_at timestamptz NOT NULL,
    dated timestamptz NOT NULL,
    parent text COLLATE "C",
    deleted boolean NOT NULL,
    status_position bigint NOT NULL,
    completed_at timestamptz,
    PRIMARY KEY (space, id)
) WITH (fillfactor = 70);

-- The last value that a person, and the last that a program, gave each field.
CREATE TABLE chronicle_fields (
    space text COLLATE "C" NOT NULL,
    chronicle text COLLATE "C" NOT NULL,
    field text COLLATE "C" NOT NULL,
    by_person boolean NOT NULL,
    actor text NOT NULL,
    dated timestamptz NOT NULL,
    value bytea NOT NULL,
    tags text[],
    PRIMARY KEY (space, chronicle, field, by_person)
);

-- name: indexes
CREATE INDEX chronicles_by_time ON chronicles (space, created_at, id);
CREATE INDEX chronicles_by_session ON chronicles (space, session);
CREATE INDEX chronicles_by_parent ON chronicles (space, parent) WHERE parent IS NOT NULL;

-- name: write
INSERT INTO chronicles AS old
SELECT * FROM unnest(
    $1::text[], $2::text[], $3::integer[], $4::text[], $5::timestamptz[], $6::timestamptz[], $7::text[],
    $8::boolean[], $9::bigint[], $10::timestamptz[]
)
ON CONFLICT (space, id) DO UPDATE SET
    created_at = least(old.created_at, excluded.created_at),
    dated = greatest(old.dated, excluded.dated),
    parent = coalesce(old.parent, excluded.parent),
    deleted = old.deleted OR excluded.deleted,
    status_position = greatest(old.status_position, excluded.status_position),
    completed_at = CASE excluded.status_position WHEN 0 THEN old.completed_at ELSE excluded.completed_at END;

-- name: write_fields
INSERT INTO chronicle_fields
SELECT unnest($1::text[]), unnest($2::text[]), unnest($3::text[]), unnest($4::boolean[]), unnest($5::text[]),
       unnest($6::timestamptz[]), unnest($7::bytea[]), string_to_array(unnest($8::text[]), ',')
ON CONFLICT (space, chronicle, field, by_person) DO UPDATE
SET (actor, dated, value, tags) = (excluded.actor, excluded.dated, excluded.value, excluded.tags);
