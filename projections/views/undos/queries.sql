-- name: planned_each_time
-- Always true, but too dear for a plan that does not know the arguments, so Postgres keeps none.
(:space::text = :space OR (SELECT max(n) FROM generate_series(1, 1000000000) n) > 0)

-- name: undone_here
SELECT change_id FROM visible.undos u WHERE worktree = :worktree AND u.actor = :actor AND is_undone

-- name: undone
@undone_here AND change_id = ANY (:ids);

-- name: files_within
SELECT file FROM visible.files f WHERE path || '/' ^@ ANY (ARRAY(SELECT unnest(:paths::text[]) || '/'));

-- name: standing
SELECT id, position, at, until, actor, session, body
FROM visible.changes c
WHERE session IS NOT NULL AND (at, position) < (:before, :before_position)
  AND file = ANY (:files) AND @planned_each_time
  AND NOT EXISTS (@undone_here AND change_id = c.id)
ORDER BY at DESC, position DESC
LIMIT 50;
