-- name: prepare_session
SET jit = off;
SET default_transaction_isolation = 'read committed';
SELECT set_config(name, 'lz4', false)
FROM pg_settings
WHERE name = 'default_toast_compression' AND 'lz4' = ANY (enumvals);

-- name: set_plan_cache_mode
SELECT set_config('plan_cache_mode', $1, false);
