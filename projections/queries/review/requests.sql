-- name: landmarks
/* keep plan */
SELECT session, 'prompt', at FROM visible.logs l WHERE session = ANY (:sessions) AND speaker = 'user'
UNION ALL
SELECT session, 'edit', at FROM visible.changes c WHERE session = ANY (:sessions)
ORDER BY at;

-- name: commands
-- The hints spare reading most commands that run no tests.
/* keep plan */
SELECT asked.session, found.*
FROM unnest(:sessions::text[], :sinces::timestamptz[]) AS asked (session, since),
LATERAL (
    SELECT at, position, body FROM visible.logs l
    WHERE l.session = asked.session AND at >= since AND event_type = 'command'
      AND EXISTS (SELECT FROM unnest(:hints::bytea[]) hint WHERE position(hint IN body) > 0)
    ORDER BY at, position
) found;

-- name: usage
/* keep plan */
SELECT session, at, tokens, cost, reported FROM visible.usage u WHERE session = ANY (:sessions);

-- name: todo_lists
/* keep plan */
SELECT session, at, body FROM visible.todo_lists t WHERE session = ANY (:sessions) ORDER BY at, position;
