-- name: backend
SELECT pg_backend_pid();

-- name: prepare_session
SET jit = off;
SET default_transaction_isolation = 'read committed';
SELECT set_config(name, 'lz4', false)
FROM pg_settings
WHERE name = 'default_toast_compression' AND 'lz4' = ANY (enumvals);

-- name: apply_settings
-- Not every version of Postgres has each of them.
SELECT set_config(name, value, false)
FROM unnest($1::text[], $2::text[]) AS wanted (name, value)
WHERE current_setting(name, true) IS NOT NULL;

-- name: set_plan_cache_mode
SELECT set_config('plan_cache_mode', $1, false);
