-- name: patches
/* keep plan */
SELECT file, id, patched_from, patched_to
FROM visible.changes c
WHERE file = ANY (:files) AND (:session::text IS NULL OR session = :session)
  AND patched_from IS NOT NULL AND patched_to IS NOT NULL
ORDER BY at, position;
