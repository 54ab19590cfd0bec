-- name: ending_in
/* keep plan */
SELECT file, path
FROM visible.files f
WHERE name = ANY (:names)
  AND reverse('/' || path) ^@ ANY (array(SELECT reverse('/' || unnest(:ends::text[]))));

-- name: worktrees
/* keep plan */
SELECT folder, mark, is_root FROM visible.worktrees w WHERE folder = ANY (:folders);

-- name: holding
-- The inner OFFSET makes Postgres sort first, and count edits only until the page is full.
SELECT (SELECT path FROM visible.files f WHERE f.file = found.file), edited.*
FROM (
    SELECT file FROM visible.files f WHERE folded LIKE ALL (:patterns) ORDER BY dated DESC, file OFFSET 0
) found,
LATERAL (
    SELECT count(*), count(DISTINCT session_key), max(at) FROM visible.changes c
    WHERE c.file = found.file
    HAVING count(*) > 0
) edited
LIMIT :limit OFFSET :offset;
