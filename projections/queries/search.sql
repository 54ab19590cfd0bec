-- name: has_visible_edit
first_edit IS NOT NULL AND (:horizon::timestamptz IS NULL OR EXISTS (SELECT FROM visible.changes c WHERE c.file = f.file))

-- name: within_roots
(:roots::text[] IS NULL OR path ^@ ANY (:roots))

-- name: latest_paths
SELECT file, path FROM visible.files f
WHERE @has_visible_edit AND @within_roots
ORDER BY hour DESC, dated DESC, file
LIMIT :limit OFFSET :offset;

-- name: matching_paths
-- The index finds the paths that hold one term of an alternative.
/* keep plan */
SELECT DISTINCT f.file, path, f.dated
FROM unnest(:needed::text[]) needed, visible.edited_paths p,
LATERAL (SELECT * FROM visible.files f WHERE f.file = p.file LIMIT 1) f
WHERE state.trigrams(p.folded) @> state.trigrams(needed) AND strpos(p.folded, needed) > 0
  AND @has_visible_edit AND @within_roots AND EXISTS (
    SELECT FROM unnest(:alternatives::integer[], :texts::text[], :negated::boolean[]) AS term (alternative, text, negated)
    GROUP BY alternative
    HAVING bool_and((strpos(p.folded, text) > 0) <> negated)
)
ORDER BY f.dated DESC, f.file
LIMIT :limit OFFSET :offset;

-- name: edit_counts
SELECT place, count(*), count(DISTINCT session_key), max(at), count(DISTINCT file)
FROM unnest(:indexes::integer[], :files::bigint[]) AS wanted (place, file)
JOIN visible.changes c USING (file)
GROUP BY place
ORDER BY place;

-- name: lower_title
lower(encode(title, 'escape') COLLATE "C")

-- name: titles
SELECT DISTINCT session, title, started_at, coalesce(folder, ''), coalesce(project, ''), position
FROM unnest(:needed::text[]) needed, visible.sessions s
WHERE title IS NOT NULL AND state.trigrams(@lower_title) @> state.trigrams(needed) AND strpos(@lower_title, needed) > 0
  AND (:horizon::timestamptz IS NULL OR title_dated >= :horizon)
  AND greatest(active_at, ended_at) >= :since AND started_at <= :before
  AND (:session::text IS NULL OR session = :session)
  AND (:terminal::text IS NULL OR terminal = :terminal)
  AND (:ai_tool::text IS NULL OR ai_tool = :ai_tool)
ORDER BY started_at DESC, position DESC;

-- name: commits
-- Hashes that share the first seven digits, the full ones first. '~' sorts after every digit.
SELECT at, session, body
FROM unnest(:hashes::text[]) typed, unnest('{false,true}'::boolean[]) is_short, LATERAL (
    SELECT * FROM visible.commits c WHERE partial = is_short AND hash BETWEEN left(typed, 7) AND left(typed, 7) || '~'
) found
WHERE at BETWEEN :since AND :before
ORDER BY partial, at DESC;
