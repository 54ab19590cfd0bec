-- name: session_filters
greatest(active_at, ended_at) >= :since
  AND (started_at, position) < (:before, :before_position)
  AND (:ai_tool::text IS NULL OR ai_tool = :ai_tool)
  AND (:terminal::text IS NULL OR terminal = :terminal)
  AND (:folders::text[] IS NULL OR (coalesce(folder, ''), coalesce(project, '')) IN (
      SELECT * FROM unnest(:folders::text[], :projects::text[])
  ))
  AND (:actor::text IS NULL OR actor = :actor)
  AND (:author::text IS NULL OR coalesce(author, actor) = :author)
  AND (:status::text IS NULL OR :status = CASE
      WHEN ended_at >= coalesce(active_at, ended_at) THEN 'ended'
      WHEN active_at >= :alive_since THEN 'alive'
      ELSE 'idle'
  END)

-- name: list
SELECT session, started_at AS at, position
FROM visible.sessions s
WHERE @session_filters
ORDER BY started_at DESC, position DESC
LIMIT :limit;

-- name: extent
SELECT count(*), min(started_at), max(greatest(active_at, ended_at))
FROM visible.sessions s
WHERE @session_filters;

-- name: active_per_period
SELECT period, ai_tool, sum(sessions)::bigint
FROM (
    SELECT width_bucket(started_at, :edges::timestamptz[]) AS first,
           width_bucket(greatest(active_at, ended_at), :edges::timestamptz[]) AS last,
           ai_tool, count(*) AS sessions
    FROM visible.sessions s
    WHERE @session_filters
    GROUP BY 1, 2, 3
) spans, generate_series(greatest(first, 1), least(last, cardinality(:edges::timestamptz[]) - 1)) period
GROUP BY period, ai_tool;

-- name: facets
SELECT folder, project, coalesce(author, actor) AS author, ai_tool, count(*),
       max(greatest(active_at, ended_at)) AS last_active_at
FROM visible.sessions s
GROUP BY 1, 2, 3, 4;

-- name: by_id
/* keep plan */
SELECT s.*,
       CASE WHEN :horizon::timestamptz IS NULL OR title_dated >= :horizon THEN title END AS visible_title,
       (SELECT count(*) FROM visible.changes c WHERE c.session = s.session) AS edit_count,
       (
           SELECT body FROM visible.logs l
           WHERE l.session = s.session AND speaker = 'user'
           ORDER BY at, position
           LIMIT 1
       ) AS first_prompt
FROM visible.sessions s
WHERE session = ANY (:sessions);

-- name: starting_with
SELECT session FROM visible.sessions s
WHERE session BETWEEN :start AND :start || chr(1114111)
ORDER BY session
LIMIT 10;

-- name: in_terminal
/* keep plan */
SELECT session FROM visible.sessions s WHERE terminal = :terminal;
