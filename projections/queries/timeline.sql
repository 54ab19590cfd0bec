-- name: placed
date_part('epoch', at - :start::timestamptz), position

-- name: logs
/* keep plan */
SELECT @placed, event_type, speaker, CASE WHEN :with_texts THEN body END
FROM visible.logs l
WHERE session = :session
ORDER BY at, position;

-- name: edits
/* keep plan */
SELECT @placed, (SELECT path FROM visible.files f WHERE f.file = c.file), change_type, lines_added, lines_removed, id
FROM visible.changes c
WHERE session = :session
ORDER BY at, position;

-- name: marks
/* keep plan */
SELECT t, position, body FROM visible.marks m WHERE session = :session;

-- name: usage
/* keep plan */
SELECT @placed, tokens, model, reported FROM visible.usage u WHERE session = :session ORDER BY at, position;

-- name: stored
/* keep plan */
SELECT timeline FROM visible.summaries m
WHERE session = :session AND edits = (SELECT count(*) FROM visible.changes c WHERE session = :session);
