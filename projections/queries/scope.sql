-- name: progress
SELECT array_agg((
    view, version, position, view IN (SELECT view FROM state.set_aside WHERE space = $1 AND schema_name = 'views')
))
FROM state.progress
WHERE schema_name = 'views'

-- name: opening
SELECT log.head(), (SELECT tier FROM state.tiers WHERE space = $1), (@progress);

-- name: wake_projector
-- A hint need not wait for the disk, or for a synchronous replica.
SELECT pg_notify($1, ''), set_config('synchronous_commit', 'off', true);

-- name: set_tier
INSERT INTO state.tiers (space, tier) VALUES ($1, $2) ON CONFLICT (space) DO UPDATE SET tier = excluded.tier;
