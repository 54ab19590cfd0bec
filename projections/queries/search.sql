-- name: paths
-- `needed` turns most files away cheaply. The inner OFFSET makes Postgres sort first, and look for edits only
-- until it has enough files.
SELECT file, (SELECT path FROM visible.files f WHERE f.file = found.file)
FROM (
    SELECT file FROM visible.files f
    WHERE (:roots::text[] IS NULL OR path ^@ ANY (:roots))
      AND (:patterns::text[] IS NULL OR (folded LIKE ANY (:needed) AND EXISTS (
        SELECT FROM unnest(:alternatives::integer[], :patterns::text[], :negated::boolean[])
            AS term (alternative, pattern, negated)
        GROUP BY alternative
        HAVING bool_and((folded LIKE pattern) <> negated)
    )))
    ORDER BY dated DESC, file
    OFFSET 0
) found,
LATERAL (SELECT FROM visible.changes c WHERE c.file = found.file LIMIT 1) edited
LIMIT :limit OFFSET :offset;

-- name: edit_counts
SELECT place, count(*), count(DISTINCT session_key), max(at), count(DISTINCT file)
FROM unnest(:indexes::integer[], :files::bigint[]) AS wanted (place, file)
JOIN visible.changes c USING (file)
GROUP BY place
ORDER BY place;

-- name: titles
SELECT session, title, started_at, coalesce(folder, ''), coalesce(project, '')
FROM visible.sessions s
WHERE lower(encode(title, 'escape') COLLATE "C") LIKE ANY (:needed)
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
