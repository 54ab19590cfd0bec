-- name: commands
SELECT position, at, body FROM visible.logs l
WHERE session = :session AND event_type = 'command'
ORDER BY at, position;
