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
  AND file = ANY (:files)
  AND NOT EXISTS (@undone_here AND change_id = c.id)
ORDER BY at DESC, position DESC
LIMIT 50;
