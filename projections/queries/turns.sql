-- name: logs
/* keep plan */
SELECT at, position, id::text, event_type = 'command', speaker FROM visible.logs l
WHERE session = :session AND speaker IS DISTINCT FROM 'user';

-- name: prompt_with_id
SELECT position FROM visible.logs l WHERE session = :session AND speaker = 'user' AND id::text = :id;

-- name: bodies
/* keep plan */
SELECT wanted.position, body
FROM unnest(:times::timestamptz[], :positions::bigint[]) AS wanted (at, position)
JOIN visible.logs l USING (at, position)
WHERE session = :session;
