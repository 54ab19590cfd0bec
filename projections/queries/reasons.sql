-- name: same_conversation
-- A terminal's daemon names no session, so its turns are joined by their terminal.
(
    (:by_terminal::boolean IS NULL AND l.session = turn.session)
    OR (:by_terminal::boolean IS NOT NULL AND l.session IS NULL AND l.terminal = turn.terminal)
)

-- name: earlier
@same_conversation AND (l.at, l.position) < (turn.at, turn.position)

-- name: since_previous
@earlier AND (l.at, l.position) > (previous.at, previous.position)

-- name: later
@same_conversation AND (l.at, l.position) > (turn.at, turn.position)

-- name: turns
-- The prompts at these positions and the few before each, with what the agent said before them.
/* keep plan */
WITH wanted AS MATERIALIZED (
    SELECT DISTINCT ON (found.position) found.*
    FROM unnest(:positions::bigint[]) AS asked (position),
    LATERAL (
        SELECT at, position, session, terminal FROM visible.logs l
        WHERE speaker IS NOT NULL AND l.position = asked.position
        LIMIT 1
    ) turn,
    LATERAL (
        SELECT at, position, session, terminal, body FROM visible.logs l
        WHERE speaker = 'user' AND @same_conversation AND (l.at, l.position) <= (turn.at, turn.position)
        ORDER BY at DESC, position DESC
        LIMIT :most
    ) found
)
SELECT turn.position, turn.at, turn.session, turn.terminal, turn.body,
       previous.position AS previous, previous.body AS previous_body,
       last_seen.speaker AS last_speaker, last_seen.body AS last_body,
       last_seen.body IS NOT NULL AND last_seen.speaker IS NULL AND EXISTS (
           SELECT FROM visible.logs l WHERE @since_previous AND (speaker = 'assistant' OR event_type = 'command')
       ) AS follows_stop
FROM wanted turn
LEFT JOIN LATERAL (
    SELECT at, position, body FROM visible.logs l
    WHERE speaker = 'user' AND @earlier
    ORDER BY at DESC, position DESC
    LIMIT 1
) previous ON true
LEFT JOIN LATERAL (
    SELECT speaker, body FROM visible.logs l
    WHERE @since_previous AND agent_id IS NULL
      AND (speaker = 'assistant' OR event_type = ANY (:stops))
    ORDER BY at DESC, position DESC
    LIMIT 1
) last_seen ON true;

-- name: main_agents_replies
SELECT body FROM visible.logs l
WHERE @later AND speaker = 'assistant' AND agent_id IS NULL AND l.at <= coalesce(following.at, 'infinity')

-- name: sequels
-- What followed each of these prompts: the agent's first and last reply, and the text of a slash command.
/* keep plan */
SELECT turn.position,
       (@main_agents_replies ORDER BY at, position LIMIT 1),
       (@main_agents_replies ORDER BY at DESC, position DESC LIMIT 1),
       (
           SELECT CASE WHEN event_type = 'command_text' THEN body END FROM visible.logs l
           WHERE @later
           ORDER BY at, position
           LIMIT 1
       )
FROM unnest(:positions::bigint[], :times::timestamptz[], :sessions::text[], :terminals::text[])
    AS turn (position, at, session, terminal)
LEFT JOIN LATERAL (
    SELECT at FROM visible.logs l WHERE speaker = 'user' AND @later ORDER BY at, position LIMIT 1
) following ON true;

-- name: words_before_edit
SELECT body FROM visible.logs l
WHERE speaker = 'assistant' AND @same_conversation
  AND l.at >= turn.since AND (l.at, l.position) < (turn.at, turn.position)

-- name: explanations
-- A subagent that said nothing leaves it to the agent that started it.
/* keep plan */
SELECT index, coalesce(
    (@words_before_edit AND agent_id = turn.agent AND turn.agent IS NOT NULL ORDER BY at DESC, position DESC LIMIT 1),
    (@words_before_edit AND agent_id IS NULL ORDER BY at DESC, position DESC LIMIT 1)
)
FROM unnest(
    :indexes::integer[], :sessions::text[], :terminals::text[], :agents::text[], :sinces::timestamptz[],
    :times::timestamptz[], :positions::bigint[]
) AS turn (index, session, terminal, agent, since, at, position);

-- name: decisions
/* keep plan */
SELECT session, at, event_type, body FROM visible.logs l
WHERE session = ANY (:sessions) AND event_type IN ('user_answer', 'plan_approved', 'plan_rejected')
ORDER BY at, position;

-- name: last_prompt
SELECT position FROM visible.logs l
WHERE speaker = 'user' AND session = :session AND at < :before
ORDER BY at DESC, position DESC
LIMIT 1;

-- name: around
-- From the request to the prompt after the edit, in the session that asked and the one that edited.
SELECT position, at, id, session, terminal, session_name, ai_tool, event_type, speaker, body
FROM visible.logs l
WHERE (session = ANY (:sessions) OR (:terminal::text IS NOT NULL AND session IS NULL AND terminal = :terminal))
  AND (speaker IS NOT NULL OR event_type = ANY (:decisions))
  AND (agent_id IS NULL OR agent_id = :agent)
  AND at >= :since
  AND at < coalesce(
      (
          SELECT min(at) FROM visible.logs next
          WHERE speaker = 'user' AND next.session = ANY (:sessions) AND next.at > :edited_at
      ),
      :edited_at::timestamptz + interval '1 hour'
  )
ORDER BY at, position;
