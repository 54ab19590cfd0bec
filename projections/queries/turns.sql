-- name: logs
/* keep plan */
SELECT at, position, id::text, event_type = 'command', speaker, agent_id FROM visible.logs l
WHERE session = :session AND speaker IS DISTINCT FROM 'user';

-- name: prompt_with_id
SELECT position FROM visible.logs l WHERE session = :session AND speaker = 'user' AND id::text = :id;

-- name: bodies
/* keep plan */
SELECT wanted.position, body
FROM unnest(:times::timestamptz[], :positions::bigint[]) AS wanted (at, position)
JOIN visible.logs l USING (at, position)
WHERE session = :session;

-- name: tasks
SELECT DISTINCT ON (agent_id) agent_id, id::text, body FROM visible.logs l
WHERE session = :session AND agent_id = ANY (:agents) AND event_type = :task
ORDER BY agent_id, at, position;
