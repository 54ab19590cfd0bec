-- name: own_turns
SELECT at, position, speaker, body FROM visible.logs l WHERE session = stretch.session AND dated <= until

-- name: ends
/* keep plan */
SELECT number - 1, turn.*
FROM unnest(:sessions::text[], :untils::timestamptz[]) WITH ORDINALITY AS stretch (session, until, number),
LATERAL (
    (@own_turns AND speaker = 'user' ORDER BY at, position LIMIT :first)
    UNION ALL
    (@own_turns AND speaker = 'user' ORDER BY at DESC, position DESC LIMIT :last)
    UNION ALL
    (@own_turns AND speaker = 'assistant' ORDER BY at DESC, position DESC LIMIT 1)
) turn;

-- name: working_prompts
-- The last prompts that an edit followed.
/* keep plan */
SELECT number - 1, prompt.*
FROM unnest(:sessions::text[], :untils::timestamptz[]) WITH ORDINALITY AS stretch (session, until, number),
LATERAL (
    SELECT position, at, stretch.session, body
    FROM (
        SELECT at, position, body, lag(at) OVER (ORDER BY at DESC, position DESC) AS next_at
        FROM (@own_turns AND speaker = 'user') prompts
    ) turn
    WHERE (
        SELECT true FROM visible.changes c
        WHERE c.session = stretch.session AND c.at >= turn.at AND c.at < coalesce(next_at, stretch.until)
        LIMIT 1
    )
    ORDER BY at DESC, position DESC
    LIMIT :most
) prompt
ORDER BY at, position;

-- name: own
session = stretch.id AND dated <= stretch.until

-- name: latest
ORDER BY at DESC, position DESC LIMIT

-- name: facts
-- A session is `too_old` if it began before the tier's window, and `went_on` after its chronicle was completed.
/* keep plan */
SELECT (SELECT body FROM visible.logs l WHERE @own AND event_type = 'command' @latest 1) AS command,
       todos.body AS todos, todos.at AS todos_at,
       ARRAY(
           SELECT DISTINCT ON (agent_id) body FROM visible.todo_lists t
           WHERE @own AND agent_id IS NOT NULL
           ORDER BY agent_id, at DESC, position DESC
       ) AS subagents_todos,
       spent.*, posted.*,
       CASE WHEN posted.commands THEN (
           SELECT body FROM visible.marks m WHERE @own AND type = 'terminal' ORDER BY t DESC, position DESC LIMIT 1
       ) END AS posted_command,
       CASE WHEN too_old OR went_on THEN (
           SELECT coalesce(date_part('epoch', max(at) - min(at)), 0)
           FROM (
               SELECT at FROM visible.logs l WHERE @own
               UNION ALL SELECT at FROM visible.changes c WHERE @own
               UNION ALL SELECT at FROM visible.usage u WHERE @own
           ) times
       ) END AS seconds
FROM unnest(:sessions::text[], :untils::timestamptz[], :too_old::boolean[], :went_on::boolean[])
    WITH ORDINALITY AS stretch (id, until, too_old, went_on, number)
LEFT JOIN LATERAL (SELECT at, body FROM visible.todo_lists t WHERE @own AND agent_id IS NULL @latest 1) todos ON true
CROSS JOIN LATERAL (
    -- A sum that left out the replies of a model with no known price would be too low.
    SELECT coalesce(sum(tokens) FILTER (WHERE NOT reported), 0) AS tokens,
           CASE WHEN bool_and(reported OR cost IS NOT NULL OR tokens = 0) THEN sum(cost) END AS cost,
           sum(tokens) FILTER (WHERE reported) AS reported_tokens,
           sum(cost) FILTER (WHERE reported) AS reported_cost
    FROM visible.usage u WHERE @own
) spent
CROSS JOIN LATERAL (
    SELECT coalesce(sum(tokens) FILTER (WHERE type = 'message'), 0) AS posted_tokens,
           coalesce(max(t) - CASE WHEN too_old THEN min(t) ELSE 0 END, 0) AS posted_seconds,
           bool_or(type = 'terminal') AS commands
    FROM visible.marks m WHERE @own
) posted
ORDER BY number;

-- name: stored_drafts
/* keep plan */
SELECT number - 1, draft
FROM unnest(:sessions::text[], :untils::timestamptz[], :edits::bigint[]) WITH ORDINALITY AS stretch (id, up_to, count, number),
LATERAL (SELECT draft FROM visible.summaries m WHERE session = id AND until = up_to AND edits = count LIMIT 1) stored
WHERE draft IS NOT NULL;
