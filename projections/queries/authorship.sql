-- name: commands
-- The command of each tool call. It began before the call's edits, and is nearly always the latest that did.
/* keep plan */
SELECT call.session, call.id, found.body
FROM unnest(:sessions::text[], :ids::text[], :times::timestamptz[]) AS call (session, id, at),
LATERAL (
    SELECT body FROM visible.logs l
    WHERE l.session = call.session AND l.at <= call.at AND event_type = 'command'
      AND position(convert_to(call.id, 'UTF8') IN body) > 0
    ORDER BY at DESC, position DESC
    LIMIT 1
) found;
