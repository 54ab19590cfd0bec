-- name: give_up_locks_when_silent
-- Postgres sees a dead process at once, but not a frozen one or a dead machine.
SET idle_session_timeout = '3s';

-- name: take
SELECT name FROM unnest($2::text[]) name WHERE pg_try_advisory_lock($1, hashtext(name));

-- name: evict
-- A worker that froze, or lost its machine, in the middle of a batch still locks the checkpoints' rows.
SELECT pg_terminate_backend(pid)
FROM pg_stat_activity
WHERE datname = current_database() AND usename = current_user AND application_name = 'backstory batch: views'
  AND xact_start < now() - interval '2 seconds';

-- name: checkpoints
SELECT view, version, position, (SELECT log.head()) FROM state.progress WHERE schema_name = 'views';
