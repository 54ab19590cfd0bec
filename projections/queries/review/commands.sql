-- name: holding
SELECT session, position, at, body FROM visible.logs l
WHERE event_type = 'command' AND at >= :since AND at <= :until
  AND session IS NOT NULL AND (:sessions::text[] IS NULL OR session = ANY (:sessions))
  AND EXISTS (SELECT FROM unnest(:hints::bytea[]) hint WHERE position(hint IN body) > 0)
ORDER BY at DESC, position DESC
LIMIT :most;

-- name: by_position
SELECT session, position, at, body FROM visible.logs l
WHERE session = ANY (:sessions) AND position = ANY (:positions) AND event_type = 'command';
