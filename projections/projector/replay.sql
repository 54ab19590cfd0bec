-- name: owners
SELECT known.space, wanted.session, known.position, known.actor
FROM unnest($1::text[], $2::text[]) AS wanted (space, session), log.session_hash(wanted.session) AS hashed,
LATERAL (
    SELECT * FROM state.session_owners
    WHERE space = wanted.space COLLATE "C" AND session_hash = hashed
    LIMIT 1
) known;

-- name: claim
-- It need not wait for the disk: the batch that relies on it commits later.
INSERT INTO state.session_owners AS old
SELECT space, log.session_hash(session), position, actor
FROM unnest($1::text[], $2::text[], $3::bigint[], $4::text[]) AS first (space, session, position, actor),
     set_config('synchronous_commit', 'off', true)
ORDER BY 1, 2
ON CONFLICT (space, session_hash) DO UPDATE SET (position, actor) = (excluded.position, excluded.actor)
WHERE excluded.position < old.position;

-- name: show
INSERT INTO state.amendments SELECT * FROM unnest($1::bigint[], $2::text[], $3::bytea[]);

-- name: withdraw
DELETE FROM state.amendments;

-- name: move
-- Moves only checkpoints that are where this worker left them. Rows are locked in name order.
-- The batch must still be in the log: a failover to a shorter one gives its positions to other events.
UPDATE state.progress SET position = $5, advanced_at = clock_timestamp()
WHERE schema_name = $1 AND EXISTS (SELECT FROM log.events WHERE position = $5 AND recorded_at = $6) AND view IN (
    SELECT view FROM state.progress
    WHERE schema_name = $1 AND position = $4 AND (view, version) IN (SELECT unnest($2::text[]), unnest($3::integer[]))
    ORDER BY view
    FOR NO KEY UPDATE
)
RETURNING set_config('application_name', 'backstory batch: ' || $1, true);  -- for the projector's `evict`

-- name: set_aside
INSERT INTO state.set_aside (space, schema_name, view, position, error) VALUES ($1, $2, $3, $4, $5);
