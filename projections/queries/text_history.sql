-- name: holding
-- An edit's body holds its lines as plain bytes.
SELECT id, position, at, until, actor, session, body FROM visible.changes c
WHERE (at, position) < (:before, :before_position) AND position(:line::bytea IN body) > 0
ORDER BY at DESC, position DESC
LIMIT :limit;
