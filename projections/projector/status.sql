-- name: is_replaying
-- A replay holds the lock $1, which Postgres releases when its process dies.
EXISTS (
    SELECT FROM pg_locks
    WHERE locktype = 'advisory' AND classid = $1::integer::oid AND granted
      AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
)

-- name: stopped_replay
SELECT min(position), max(advanced_at) FROM state.progress
WHERE schema_name = 'replay' AND advanced_at > now() - interval '1 day' AND (tables = '{}' OR NOT @is_replaying)
HAVING count(*) > 0;

-- name: progress
SELECT live.view, live.position,
       (SELECT count(*) FROM state.set_aside s WHERE s.schema_name = 'views' AND s.view = live.view),
       aside.position
FROM state.progress live
LEFT JOIN state.progress aside ON aside.schema_name = 'replay' AND aside.view = live.view AND aside.tables <> '{}' AND @is_replaying
WHERE live.schema_name = 'views'
ORDER BY live.view;

-- name: head_and_size
SELECT log.head(), pg_database_size(current_database());

-- name: set_aside
SELECT view, position, space, error
FROM state.set_aside
WHERE schema_name = 'views'
ORDER BY position DESC, view
LIMIT 100;

-- name: arrivals
SELECT dated, sum(events) AS events FROM views.arrivals WHERE dated >= $1 GROUP BY dated;

-- name: pulse
SELECT md5(concat_ws(' ', log.head(), count(*), sum(position), @is_replaying)) FROM state.progress;

-- name: spaces
-- Steps from one space to the next through the indexes, and so reads a few rows for each.
WITH RECURSIVE found (space) AS (
    SELECT ''::text COLLATE "C"
    UNION ALL
    SELECT least(
        (SELECT min(space) FROM views.sessions WHERE space > found.space),
        (SELECT min(space) FROM views.logs WHERE space > found.space),
        (SELECT min(space) FROM views.files WHERE space > found.space)
    )
    FROM found
    WHERE found.space IS NOT NULL
)
SELECT space FROM found WHERE space > '' LIMIT $1;

-- name: log_id
-- A clone or a restored dump may lack later events, and has new object ids: it counts as another log.
SELECT left(encode(sha256(concat_ws(' ', log_id, identity.tableoid, pg_database.oid)::bytea), 'hex'), 32)::uuid::text
FROM state.identity, pg_database
WHERE datname = current_database();
