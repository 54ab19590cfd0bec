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

-- name: whole_extent
/* keep plan */
SELECT sum(sessions) AS count, (SELECT min(started_at) FROM visible.sessions s), max(last_active_at)
FROM visible.session_groups g;

-- name: bounds
-- Period 0 is the time before the first edge.
SELECT period, ai_tool, sum(started)::bigint, sum(stopped)::bigint
FROM (
    SELECT width_bucket(started_at, :edges::timestamptz[]) AS first,
           width_bucket(greatest(active_at, ended_at), :edges::timestamptz[]) AS last,
           ai_tool, count(*) AS sessions
    FROM visible.sessions s
    WHERE @session_filters
    GROUP BY 1, 2, 3
) spans, LATERAL (VALUES (first, sessions, 0), (last, 0, sessions)) bound (period, started, stopped)
GROUP BY period, ai_tool;

-- name: whole_bounds
/* keep plan */
SELECT period, nullif(ai_tool, ''), sum(started), sum(stopped)
FROM unnest(:periods::integer[], :spans::smallint[], :starts::timestamptz[], :ends::timestamptz[])
    AS piece (period, span, start, until),
LATERAL (SELECT * FROM visible.session_bounds b WHERE minutes = span AND dated >= start AND dated < until ORDER BY dated) own
GROUP BY period, ai_tool;

-- name: groups
-- A window hides the stored groups, which count all time.
/* keep plan */
SELECT coalesce(folder, ''), coalesce(project, ''), author, ai_tool, sessions, last_active_at
FROM visible.session_groups g
UNION ALL
SELECT coalesce(folder, ''), coalesce(project, ''), coalesce(author, actor), ai_tool, count(*),
       max(greatest(active_at, ended_at))
FROM visible.sessions s
WHERE :horizon::timestamptz IS NOT NULL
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
