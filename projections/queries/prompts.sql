-- name: of_session
/* keep plan */
SELECT position, at, session, body FROM visible.logs l
WHERE speaker = 'user' AND session = :session
ORDER BY at, position;

-- name: named
-- History that was copied into a fork keeps its prompts in the session that it came from.
/* keep plan */
SELECT asker, wanted, found.*
FROM unnest(:sessions::text[], :prompt_ids::text[]) AS edit (asker, wanted),
LATERAL (
    SELECT position, at, session, body FROM visible.logs l
    WHERE prompt_id = wanted
    ORDER BY session IS DISTINCT FROM asker, position
    LIMIT 1
) found;

-- name: latest_in_terminal
SELECT at, position FROM visible.logs l
WHERE speaker = 'user' AND l.terminal = known.terminal AND l.at <= edit.until
ORDER BY at DESC, position DESC
LIMIT 10

-- name: latest_in_hosted
SELECT at, position FROM visible.logs l
WHERE speaker = 'user' AND l.session = hosted.session AND l.terminal IS NULL AND l.at <= edit.until
ORDER BY at DESC, position DESC
LIMIT 10

-- name: hosted_sessions
SELECT session FROM visible.sessions s WHERE s.terminal = known.terminal AND started_at <= edit.until

-- name: latest_before
-- Within an edit's own second the clock says little, so a prompt logged before the edit comes first.
/* keep plan */
WITH chosen AS MATERIALIZED (
    SELECT edit.index, coalesce(
        (
            SELECT position FROM visible.logs l
            WHERE speaker = 'user' AND l.session = edit.session AND l.at BETWEEN edit.at AND edit.until
              AND l.position < edit.position
            ORDER BY at DESC, position DESC
            LIMIT 1
        ),
        (
            SELECT position FROM visible.logs l
            WHERE speaker = 'user' AND l.session = edit.session AND l.at <= edit.until
            ORDER BY at DESC, position DESC
            LIMIT 1
        ),
        (
            SELECT found.position
            FROM coalesce(
                edit.terminal, (SELECT terminal FROM visible.sessions s WHERE s.session = edit.session)
            ) AS known (terminal),
            LATERAL (
                -- Any prompt of the terminal rules out the sessions that were over by then.
                SELECT least(edit.at, coalesce(
                    (SELECT max(at) FROM (@latest_in_terminal) own),
                    (
                        SELECT at FROM (@hosted_sessions ORDER BY started_at DESC) hosted, LATERAL (@latest_in_hosted) latest
                        LIMIT 1
                    )
                )) AS at
                OFFSET 0
            ) oldest,
            LATERAL (
                (@latest_in_terminal)
                UNION ALL
                SELECT latest.* FROM (@hosted_sessions AND active_at >= oldest.at) hosted, LATERAL (@latest_in_hosted) latest
            ) found
            ORDER BY found.at >= edit.at AND found.position < edit.position DESC, found.at DESC, found.position DESC
            LIMIT 1
        )
    ) AS position
    FROM unnest(
        :indexes::integer[], :sessions::text[], :terminals::text[], :times::timestamptz[], :untils::timestamptz[],
        :positions::bigint[]
    ) AS edit (index, session, terminal, at, until, position)
)
SELECT indexes, found.*
FROM (SELECT position, array_agg(index) AS indexes FROM chosen GROUP BY position) grouped,
LATERAL (
    SELECT position, at, session, body FROM visible.logs l
    WHERE speaker IS NOT NULL AND l.position = grouped.position
    LIMIT 1
) found;
