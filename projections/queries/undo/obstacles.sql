-- name: commands
SELECT position, at, body FROM visible.logs l
WHERE session = :session AND event_type = 'command'
ORDER BY at, position;

-- name: undone
/* keep plan */
SELECT change_id, actor FROM visible.undos u WHERE change_id = ANY (:ids) AND is_undone;
