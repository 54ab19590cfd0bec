-- name: find
SELECT position, at, actor, session, change_id, path,
       CASE WHEN linked.git_ref IS NULL THEN checkpoint_type ELSE 'git_ref' END,
       coalesce(linked.git_ref, c.git_ref), hash
FROM visible.checkpoints c
LEFT JOIN LATERAL (
    SELECT git_ref FROM visible.checkpoint_links l WHERE l.file = c.file AND l.session = c.session LIMIT 1
) linked ON true
WHERE (:files::bigint[] IS NULL OR file = ANY (:files))
  AND (:session::text IS NULL OR session = :session)
  AND (:terminal::text IS NULL OR terminal = :terminal OR (terminal IS NULL AND session = ANY (:terminal_sessions)))
ORDER BY at, position;

-- name: contents
/* keep plan */
SELECT found.*
FROM unnest(:files::bigint[], :times::timestamptz[], :positions::bigint[]) AS wanted (file, at, position),
LATERAL (
    SELECT hash, body FROM visible.checkpoints c
    WHERE c.file = wanted.file AND c.at = wanted.at AND c.position = wanted.position AND hash IS NOT NULL
    LIMIT 1
) found;

-- name: patches
/* keep plan */
SELECT file, id, patched_from, patched_to
FROM visible.changes c
WHERE file = ANY (:files) AND (:session::text IS NULL OR session = :session)
  AND patched_from IS NOT NULL AND patched_to IS NOT NULL
ORDER BY at, position;
