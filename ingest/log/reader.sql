-- name: batch
-- At most $3 events, and about $4 bytes of them.
SELECT position, key, space, actor, session, happened_at, recorded_at, body, kind, version
FROM (
    SELECT *, sum(octet_length(body)) OVER (ORDER BY position ROWS UNBOUNDED PRECEDING) AS bytes
    FROM log.events
    WHERE position > $1 AND position <= coalesce($2::bigint, 9223372036854775807)
    ORDER BY position
    LIMIT $3
) events
WHERE bytes - octet_length(body) < $4;

-- name: at_positions
SELECT position, key, space, actor, session, happened_at, recorded_at, body, kind, version
FROM log.events
WHERE position = ANY ($1)
ORDER BY position;

-- name: head
SELECT log.head();
