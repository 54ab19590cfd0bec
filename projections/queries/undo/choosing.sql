-- name: undone_here
-- A folder that was renamed has an id for each of its names, and the latest undo or redo under any decides.
SELECT change_id FROM visible.undos u
WHERE worktree = ANY (:worktrees) AND u.actor = :actor AND is_undone AND NOT EXISTS (
    SELECT FROM visible.undos later
    WHERE later.change_id = u.change_id AND later.worktree = ANY (:worktrees) AND later.actor = :actor
      AND later.at > u.at
)

-- name: undone
@undone_here AND change_id = ANY (:ids);

-- name: files_within
SELECT file FROM visible.files f WHERE path || '/' ^@ ANY (ARRAY(SELECT unnest(:paths::text[]) || '/'));

-- name: standing
SELECT id, position, at, until, actor, session, coalesce(outline, body)
FROM visible.changes c
WHERE session IS NOT NULL AND (at, position) < (:before, :before_position)
  AND file = ANY (:files)
  AND NOT EXISTS (@undone_here AND change_id = c.id)
ORDER BY at DESC, position DESC
LIMIT 50;
