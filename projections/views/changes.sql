-- name: tables
CREATE TABLE changes (
    position bigint NOT NULL,
    at timestamptz NOT NULL,
    until timestamptz NOT NULL,
    dated timestamptz NOT NULL,
    file bigint NOT NULL,
    lines_added integer NOT NULL,
    lines_removed integer NOT NULL,
    rank smallint NOT NULL,
    is_bystander boolean NOT NULL,  -- the hook saw that it only changed while a command ran
    space text COLLATE "C" NOT NULL,
    id text COLLATE "C" NOT NULL,
    actor text NOT NULL,
    session text COLLATE "C",
    terminal text COLLATE "C",
    change_type text NOT NULL,
    patched_from text,  -- the hashes that an exact patch joins
    patched_to text,
    outline bytea,  -- the body with an empty patch, if the patch is large
    body bytea NOT NULL,
    session_key bigint GENERATED ALWAYS AS (hashtextextended(session, 0)) STORED,  -- small enough for any index
    PRIMARY KEY (space, id)
);
ALTER TABLE changes ALTER outline SET STATISTICS 0, ALTER body SET STATISTICS 0, ALTER body SET STORAGE MAIN;

-- name: indexes
CREATE INDEX changes_by_time ON changes (space, at, position);
CREATE INDEX changes_by_file ON changes (space, file, at, position) INCLUDE (session_key, change_type);
CREATE INDEX changes_by_session ON changes (space, session, at, position) WHERE session IS NOT NULL;
CREATE INDEX changes_by_terminal ON changes (space, terminal, at, position) WHERE terminal IS NOT NULL;

-- name: write
INSERT INTO changes AS old (
    space, id, rank, position, at, until, dated, file, actor, session, terminal, change_type,
    lines_added, lines_removed, patched_from, patched_to, is_bystander, outline, body
)
SELECT space, id, rank, position, at, until, dated, file, actor, session, terminal, change_type,
       lines_added, lines_removed, patched_from, patched_to, is_bystander, outline, body
FROM (
    SELECT unnest($1::text[]), unnest($2::smallint[]), unnest($3::bigint[]), unnest($4::timestamptz[]),
           unnest($5::bigint[]), unnest($6::text[]), unnest($7::text[]), unnest($8::integer[]), unnest($9::integer[]),
           unnest($10::text[]), unnest($11::text[]), unnest($12::boolean[]), unnest($13::bytea[])
) new (
    id, rank, position, until, file, terminal, change_type, lines_added, lines_removed, patched_from, patched_to,
    is_bystander, outline
)
JOIN log.recorded USING (position)
ON CONFLICT (space, id) DO UPDATE
SET (
    rank, position, at, until, dated, file, actor, session, terminal, change_type,
    lines_added, lines_removed, patched_from, patched_to, is_bystander, outline, body
) = (
    excluded.rank, excluded.position, excluded.at, excluded.until, excluded.dated, excluded.file, excluded.actor,
    excluded.session, excluded.terminal, excluded.change_type, excluded.lines_added, excluded.lines_removed,
    excluded.patched_from, excluded.patched_to, excluded.is_bystander, excluded.outline,
    excluded.body
)
WHERE excluded.rank > old.rank AND excluded.actor = old.actor;
