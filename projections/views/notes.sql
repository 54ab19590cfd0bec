-- name: tables
CREATE TABLE notes (
    position bigint NOT NULL,
    at timestamptz NOT NULL,
    dated timestamptz NOT NULL,
    id uuid NOT NULL,
    space text COLLATE "C" NOT NULL,
    actor text NOT NULL,
    body bytea NOT NULL,
    PRIMARY KEY (space, position)
);

-- One row for each file of a note. A note that names none has one row, with its own text as `folded`.
CREATE TABLE note_subjects (
    position bigint NOT NULL,
    dated timestamptz NOT NULL,
    name bigint,
    space text COLLATE "C" NOT NULL,
    path text,
    folded text COLLATE "C" NOT NULL
);

-- name: indexes
CREATE INDEX note_subjects_by_name ON note_subjects (space, name);

-- name: write
INSERT INTO notes (space, position, id, at, dated, actor, body)
SELECT space, position, key, at, dated, actor, body FROM log.recorded WHERE position = ANY ($1);

-- name: write_subjects
INSERT INTO note_subjects (space, position, dated, name, path, folded)
SELECT unnest($1::text[]), unnest($2::bigint[]), unnest($3::timestamptz[]), unnest($4::bigint[]),
       unnest($5::text[]), unnest($6::text[]);
