-- name: move
-- Moves only checkpoints that are where this worker left them. Rows are locked in name order.
-- The batch must still be in the log: a failover to a shorter one gives its positions to other events.
UPDATE state.progress SET position = $5, advanced_at = clock_timestamp()
WHERE schema_name = $1 AND EXISTS (SELECT FROM log.events WHERE position = $5 AND recorded_at = $6) AND view IN (
    SELECT view FROM state.progress
    WHERE schema_name = $1 AND position = $4 AND (view, version) IN (SELECT unnest($2::text[]), unnest($3::integer[]))
    ORDER BY view
    FOR NO KEY UPDATE
)
RETURNING set_config('application_name', 'backstory batch: ' || $1, true);  -- for the projector's `evict`

-- name: set_aside
INSERT INTO state.set_aside (space, schema_name, view, position, error) VALUES ($1, $2, $3, $4, $5);
