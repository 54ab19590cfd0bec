-- name: checkpoints
-- Changes whenever a view takes a batch, or a rebuild replaces it.
string_agg(concat_ws(' ', position, extract(epoch FROM advanced_at)), ' ' ORDER BY view)

-- name: known_views
-- $1 has the name and the version of each.
FROM state.progress WHERE schema_name = 'views' AND view || ' ' || version = ANY ($1)

-- name: checkpoints_in_step
SELECT @checkpoints @known_views HAVING count(*) = cardinality($1::text[]) AND min(position) = max(position);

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
-- Only while the checkpoints are still $2. One that is locked is about to change, so there is no use in waiting.
-- A git hook's report of a commit can stand in for the session's own, and may be older.
UPDATE views.summaries
SET (filled_at, until, edits, draft, timeline, links) = (clock_timestamp(), $5, $6, $7, $8, $9),
    dated = least(dated, (SELECT min(dated) FROM views.commits WHERE space = $3 AND NOT partial AND hash = ANY ($10)))
WHERE space = $3 AND session = $4 AND $2 = (SELECT @checkpoints FROM (SELECT * @known_views FOR SHARE SKIP LOCKED) held)
RETURNING set_config('synchronous_commit', 'off', true);  -- what a crash loses is filled again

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
