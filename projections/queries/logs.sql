-- name: log_filters
(:session::text IS NULL OR l.session = :session)
AND (:event_type::text IS NULL OR l.event_type = :event_type)
AND (:speaker::text IS NULL OR l.speaker = :speaker)
AND (:terminal::text IS NULL OR l.terminal = :terminal
     OR (l.terminal IS NULL AND l.session = ANY (:terminal_sessions)))
AND (:session_name::text IS NULL OR l.session_name = :session_name
     OR (l.session_name IS NULL
         AND l.session IN (SELECT session FROM visible.sessions s WHERE terminal_name = :session_name)))
AND (:ai_tool::text IS NULL OR l.ai_tool = :ai_tool
     OR (l.ai_tool IS NULL AND l.session IN (SELECT session FROM visible.sessions s WHERE ai_tool = :ai_tool)))

-- name: log_page
l.at >= :since AND (l.at, l.position) < (:before, :before_position)

-- name: log_columns
position, at, id, session, terminal, session_name, ai_tool, event_type, speaker, body

-- name: list
SELECT @log_columns FROM visible.logs l
WHERE @log_filters AND @log_page
ORDER BY at DESC, position DESC
LIMIT :limit;

-- name: newest_of_session
SELECT @log_columns FROM visible.logs l
WHERE l.session = hosted.session AND l.terminal IS NULL AND @log_filters AND @log_page
ORDER BY at DESC, position DESC
LIMIT :limit

-- name: list_in_terminal
-- Any page's worth of rows shows how far back the true page can reach, and so which sessions to read.
/* keep plan */
WITH own AS MATERIALIZED (
    SELECT @log_columns FROM visible.logs l
    WHERE l.terminal = :in_terminal AND @log_filters AND @log_page
    ORDER BY at DESC, position DESC
    LIMIT :limit
), hosted AS MATERIALIZED (
    SELECT session, active_at FROM visible.sessions s
    WHERE terminal = :in_terminal AND active_at >= :since AND started_at <= :before
    ORDER BY active_at DESC
), any_page AS (
    SELECT at FROM own UNION ALL SELECT at FROM hosted, LATERAL (@newest_of_session) found LIMIT :limit
)
SELECT * FROM own
UNION ALL
SELECT found.* FROM hosted, LATERAL (@newest_of_session) found WHERE active_at >= (SELECT min(at) FROM any_page)
ORDER BY at DESC, position DESC
LIMIT :limit;

-- name: edge_of_recent
SELECT at, position FROM visible.logs l
WHERE @log_filters AND @log_page
ORDER BY at DESC, position DESC
OFFSET :recent LIMIT 1;

-- name: scan_for_words
-- The coalesce keeps the planner from the text index.
SELECT @log_columns FROM visible.logs l
WHERE @log_filters AND @log_page AND (at, position) >= (:edge, :edge_position)
  AND coalesce(words @@ (SELECT :words::text::tsquery), false)
ORDER BY at DESC, position DESC
LIMIT :limit;

-- name: has_many_words
-- Materialized, so that the limit does not tempt the planner to scan.
WITH found AS MATERIALIZED (
    SELECT FROM visible.logs l WHERE @log_filters AND @log_page AND words @@ :words::text::tsquery
)
SELECT FROM found OFFSET :many LIMIT 1;

-- name: look_up_words
-- The addition keeps the planner from walking the time index in the hope of early matches.
SELECT @log_columns FROM visible.logs l
WHERE @log_filters AND @log_page AND words @@ :words::text::tsquery
ORDER BY at + interval '0' DESC, position DESC
LIMIT :limit;

-- name: turn_page
-- Past the head, a turn's session may not be known yet to lie in the terminal, and the cursor would skip it.
speaker IS NOT NULL AND l.position > :after AND (:head::bigint IS NULL OR l.position <= :head) AND l.at > :since

-- name: turns
SELECT @log_columns FROM visible.logs l WHERE @log_filters AND @turn_page ORDER BY position LIMIT :limit;

-- name: turns_of_session
-- The addition keeps the planner from walking the turns of all sessions.
SELECT @log_columns FROM visible.logs l
WHERE l.session = hosted.session AND l.terminal IS NULL AND @log_filters AND @turn_page
ORDER BY position + 0
LIMIT :limit

-- name: turns_in_terminal
/* keep plan */
WITH own AS MATERIALIZED (
    SELECT @log_columns FROM visible.logs l
    WHERE l.terminal = :in_terminal AND @log_filters AND @turn_page
    ORDER BY position
    LIMIT :limit
), hosted AS MATERIALIZED (
    SELECT session, position AS first_position FROM visible.sessions s
    WHERE terminal = :in_terminal AND last_position > :after AND active_at > :since
    ORDER BY position
), any_page AS (
    SELECT position FROM own
    UNION ALL
    SELECT position FROM hosted, LATERAL (@turns_of_session) found
    LIMIT :limit
)
SELECT * FROM own
UNION ALL
SELECT found.* FROM hosted, LATERAL (@turns_of_session) found
WHERE first_position <= (SELECT max(position) FROM any_page)
ORDER BY position
LIMIT :limit;
