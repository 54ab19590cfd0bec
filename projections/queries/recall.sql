-- name: in_roots
(:roots::text[] IS NULL OR (CASE WHEN path ^@ '/' THEN path ELSE folded END || '/') ^@ ANY (:roots))

-- name: edited_files
/* keep plan */
SELECT array_agg(file) AS files, (array_agg(path))[1 : :most] AS paths
FROM (
    SELECT file, path
    FROM (
        SELECT DISTINCT file FROM unnest(:texts::text[]) text, visible.edited_paths p
        WHERE state.trigrams(folded) @> state.trigrams(text) AND strpos(folded, text) > 0
    ) matched,
    LATERAL (SELECT path, folded FROM visible.files f WHERE f.file = matched.file LIMIT 1) f,
    LATERAL (SELECT at FROM visible.changes c WHERE c.file = matched.file ORDER BY at DESC LIMIT 1) latest
    WHERE @in_roots
    ORDER BY latest.at DESC, path
) found;

-- name: totals
-- The index of edits by file holds all that is counted.
WITH counted AS MATERIALIZED (
    SELECT date_bin('1 day', at, 'epoch') AS day, change_type COLLATE "C" AS operation, session_key,
           count(*) AS edits, min(at) AS first, max(at) AS last
    FROM visible.changes c
    WHERE file = ANY (:files)
    GROUP BY 1, 2, 3
), involved AS MATERIALIZED (
    SELECT session_key, max(last) AS last FROM counted WHERE session_key IS NOT NULL GROUP BY session_key
)
SELECT day, operation, sum(edits)::bigint AS edits, min(first) AS first, max(last) AS last,
       (SELECT count(*) FROM involved) AS session_count,
       ARRAY(
           SELECT (SELECT session FROM visible.changes c WHERE at = last AND c.session_key = i.session_key LIMIT 1)
           FROM involved i
           ORDER BY last DESC, session_key
           LIMIT :most
       ) AS sessions
FROM counted
GROUP BY day, operation
ORDER BY day DESC, operation;

-- name: notes_of_files
-- Either path may be relative, and is then the end of the other.
SELECT s.position
FROM visible.note_subjects s JOIN visible.files f USING (name)
WHERE f.file = ANY (:files)
  AND (reverse('/' || f.path) ^@ reverse('/' || s.path) OR reverse('/' || s.path) ^@ reverse('/' || f.path))

-- name: notes_by_substring
-- Only an absolute path can be placed inside or outside the roots; a note with none goes with any match.
/* keep plan */
SELECT id, at, actor, body FROM visible.notes n
WHERE position IN (
    @notes_of_files
    UNION ALL
    SELECT position FROM visible.note_subjects s, unnest(:texts::text[]) text
    WHERE strpos(folded, text) > 0 AND (@in_roots OR (path IS NULL AND cardinality(:files) > 0))
)
ORDER BY position DESC
LIMIT :most;

-- name: notes_by_path
/* keep plan */
SELECT id, at, actor, body FROM visible.notes n
WHERE position IN (
    @notes_of_files
    UNION ALL
    SELECT position FROM visible.note_subjects s
    WHERE name = :name AND reverse('/' || path) ^@ reverse('/' || :path)
)
  AND at >= :since
ORDER BY position DESC
LIMIT :most;
