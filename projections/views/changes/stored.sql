-- name: planned_each_time
-- Always true, but too dear for a plan that does not know the arguments, so Postgres keeps none.
(:space::text = :space OR (SELECT max(n) FROM generate_series(1, 1000000000) n) > 0)

-- name: change_columns
id, position, at, until, actor, session, body

-- name: change_filters
(:files::bigint[] IS NULL OR file = ANY (:files))
AND (:session::text IS NULL OR session = :session)
AND (:terminal::text IS NULL OR terminal = :terminal OR (terminal IS NULL AND session = ANY (:terminal_sessions)))
AND at >= :since AND (at, position) < (:before, :before_position) AND @planned_each_time

-- name: by_id
SELECT @change_columns FROM visible.changes c WHERE id = ANY (:ids);

-- name: newest_first
SELECT @change_columns FROM visible.changes c WHERE @change_filters ORDER BY at DESC, position DESC LIMIT :limit;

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
WHERE @planned_each_time
ORDER BY later.at DESC, later.position DESC;
