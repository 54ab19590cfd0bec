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
