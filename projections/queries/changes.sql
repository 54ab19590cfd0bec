-- name: change_columns
id, position, at, until, actor, session, coalesce(CASE WHEN :outlines::boolean THEN outline END, body) AS body

-- name: change_filters
(:files::bigint[] IS NULL OR file = ANY (:files))
AND (:session::text IS NULL OR session = :session)
AND (:terminal::text IS NULL OR terminal = :terminal OR (terminal IS NULL AND session = ANY (:terminal_sessions)))
AND at >= :since AND (at, position) < (:before, :before_position)

-- name: by_id
/* keep plan */
SELECT @change_columns FROM visible.changes c WHERE id = ANY (:ids);

-- name: starting_with
SELECT id FROM visible.changes c WHERE id BETWEEN :start AND :start || chr(1114111) ORDER BY id LIMIT 10;

-- name: newest_first
SELECT @change_columns FROM visible.changes c WHERE @change_filters ORDER BY at DESC, position DESC LIMIT :limit;

-- name: newest_of_files
-- The index alone finds the newest edits of several files, so the rows of the others are never read.
SELECT found.*
FROM (
    SELECT file, at, position FROM visible.changes c WHERE @change_filters ORDER BY at DESC, position DESC LIMIT :limit
) newest, LATERAL (
    SELECT @change_columns FROM visible.changes c
    WHERE (c.file, c.at, c.position) = (newest.file, newest.at, newest.position)
    LIMIT 1
) found
ORDER BY newest.at DESC, newest.position DESC;

-- name: oldest_first
SELECT @change_columns FROM visible.changes c WHERE @change_filters ORDER BY at, position LIMIT :limit;

-- name: first_of_each_file
SELECT DISTINCT ON (file) @change_columns FROM visible.changes c WHERE @change_filters ORDER BY file, at, position;

-- name: last_of_each_file
SELECT DISTINCT ON (file) @change_columns FROM visible.changes c
WHERE @change_filters
ORDER BY file DESC, at DESC, position DESC;

-- name: by_others_since
SELECT later.*, number
FROM unnest(:numbers::integer[], :files::bigint[], :times::timestamptz[], :positions::bigint[])
    AS since (number, file, at, position),
LATERAL (
    SELECT @change_columns FROM visible.changes c
    WHERE c.file = since.file AND (c.at, c.position) > (since.at, since.position)
      AND (session IS NULL OR session <> ALL (:own_sessions))
      AND (:own_terminal::text IS NULL OR terminal IS DISTINCT FROM :own_terminal)
    ORDER BY at DESC, position DESC
    LIMIT :limit
) later
ORDER BY later.at DESC, later.position DESC;
