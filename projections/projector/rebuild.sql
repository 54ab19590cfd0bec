-- name: try_lock
SELECT pg_try_advisory_lock($1, 0);

-- name: try_lock_until_commit
SELECT pg_try_advisory_xact_lock($1, 0);

-- name: has_tables_aside
SELECT EXISTS (SELECT FROM state.progress WHERE schema_name = 'replay' AND tables <> '{}');

-- name: drop_tables_aside
DROP SCHEMA IF EXISTS replay CASCADE;
UPDATE state.progress SET tables = '{}' WHERE schema_name = 'replay';

-- name: unlock
SELECT pg_advisory_unlock($1, 0);

-- name: hold_projector
SELECT FROM state.progress WHERE schema_name = 'views' AND view = ANY ($1) ORDER BY view FOR UPDATE;

-- name: yield_to_readers
-- Reads queue behind a switch that waits for a lock, so it gives up soon and tries again.
-- The limit is above deadlock_timeout's second, after which Postgres cancels an autovacuum in the way.
SET LOCAL lock_timeout = '1200ms';
