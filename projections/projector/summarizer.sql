-- name: head
SELECT log.head();

-- name: checkpoints
-- Changes whenever a view takes a batch, or a rebuild replaces it.
string_agg(concat_ws(' ', position, extract(epoch FROM advanced_at)), ' ' ORDER BY view)

-- name: checkpoints_in_step
-- Null unless all views are at one position, each in the version that $1 gives.
SELECT @checkpoints FROM state.progress
WHERE schema_name = 'views'
HAVING min(position) = max(position) AND bool_and(view || ' ' || version = ANY ($1));

-- name: hold_checkpoints
-- A row that is locked is about to change, so there is no use in waiting for it.
SELECT @checkpoints FROM (SELECT * FROM state.progress WHERE schema_name = 'views' FOR SHARE SKIP LOCKED) held;

-- name: empty
SELECT space, session FROM views.summaries m
WHERE filled_at IS NULL AND (
    SELECT s.dated > now() - make_interval(secs => $1) AND (ended_at >= active_at) IS NOT TRUE
    FROM views.sessions s
    WHERE (s.space, s.session) = (m.space, m.session)
) IS NOT TRUE
ORDER BY dated DESC
LIMIT $2;

-- name: fill
-- A git hook's report of a commit can stand in for the session's own, and may be older.
UPDATE views.summaries
SET (filled_at, until, edits, draft, timeline, links) = (clock_timestamp(), $3, $4, $5, $6, $7),
    dated = least(dated, (SELECT min(dated) FROM views.commits WHERE space = $1 AND NOT partial AND hash = ANY ($8)))
WHERE space = $1 AND session = $2;

-- name: filled
SELECT space, session, filled_at, until, edits, draft, timeline FROM views.summaries
WHERE (space, session) > ($1, $2) AND timeline IS NOT NULL
ORDER BY space, session
LIMIT $3;

-- name: is_still_filled
SELECT EXISTS (SELECT FROM views.summaries WHERE (space, session, filled_at) = ($1, $2, $3))
   AND max(position) = max(position) FILTER (WHERE view = 'summaries')
FROM state.progress
WHERE schema_name = 'views';

-- name: fit_to_store
SELECT session,
       EXISTS (
           SELECT FROM visible.logs l WHERE l.session = s.session AND speaker = 'user' AND position(:briefing IN body) > 0
       ) AS was_briefed,
       EXISTS (
           SELECT FROM visible.logs l
           WHERE l.terminal = s.terminal AND l.session IS NULL AND speaker IS NOT NULL
             AND at BETWEEN started_at AND greatest(active_at, ended_at)
       ) AS has_terminal_turns
FROM visible.sessions s
WHERE session = ANY (:sessions)
  AND (
      SELECT true FROM visible.logs l WHERE l.session = s.session
      UNION ALL SELECT true FROM visible.changes c WHERE c.session = s.session
      UNION ALL SELECT true FROM visible.marks m WHERE m.session = s.session
      OFFSET :most LIMIT 1
  ) IS NULL;
