-- name: append
SELECT log.append($1, $2, $3, $4, $5, $6, $7, $8, $9);

-- name: backlog
-- How far the slowest moving view is behind. Waiting would not help a view that has stopped.
SELECT coalesce(log.head() - min(position), 0)
FROM state.progress
WHERE schema_name = 'views' AND advanced_at > clock_timestamp() - interval '5 seconds';

-- name: held
SELECT key::text, actor, session, happened_at, kind, body FROM log.events WHERE space = $1 AND key = ANY ($2::uuid[]);
