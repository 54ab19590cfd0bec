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
