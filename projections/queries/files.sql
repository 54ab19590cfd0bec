-- name: ending_in
/* keep plan */
SELECT file, path
FROM visible.files f
WHERE name = ANY (:names)
  AND reverse('/' || path) ^@ ANY (array(SELECT reverse('/' || unnest(:ends::text[]))));

-- name: worktrees
/* keep plan */
SELECT folder, mark, is_root FROM visible.worktrees w WHERE folder = ANY (:folders);
