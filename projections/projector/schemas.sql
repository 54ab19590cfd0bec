-- name: progress
SELECT view, position FROM state.progress WHERE schema_name = $1;

-- name: live_versions
SELECT view, version FROM state.progress WHERE schema_name = 'views';

-- name: enter_schema
-- A growing table outruns its statistics, and then a scan of it looks cheaper than it is.
-- A text index's pending entries are left to the view's `upkeep`.
-- Work aside need not wait for the disk: the switch that makes it live commits later, and does.
SELECT set_config('search_path', $1, true), set_config('enable_seqscan', 'off', true),
       set_config('enable_hashjoin', 'off', true), set_config('enable_mergejoin', 'off', true),
       set_config('plan_cache_mode', $2, true), set_config('gin_pending_list_limit', '64MB', true),
       CASE $1 WHEN 'replay' THEN set_config('synchronous_commit', 'off', true) END;

-- name: register
INSERT INTO state.progress (schema_name, view, version, tables) VALUES ($1, $2, $3, $4);

-- name: analyze
-- A small sample: autovacuum takes a full one later. This also ends the plans kept from when the tables were small.
SELECT format(
    'SET LOCAL default_statistics_target = 10; ANALYZE (SKIP_LOCKED) log.events, %s',
    string_agg(format('%I.%I', schema_name, name), ', ')
)
FROM state.progress, unnest(tables) name
WHERE schema_name = $1 AND view = ANY ($2)
GROUP BY schema_name;

-- name: clear_aside
DROP SCHEMA IF EXISTS replay CASCADE;
CREATE SCHEMA replay;
DELETE FROM state.progress WHERE schema_name = 'replay';

-- name: replace_live_tables
SELECT format(
    CASE schema_name WHEN 'views' THEN 'DROP TABLE IF EXISTS views.%I' ELSE 'ALTER TABLE replay.%I SET SCHEMA views' END,
    name
)
FROM state.progress, unnest(tables) name
WHERE view = ANY ($1)
ORDER BY schema_name DESC;

-- name: forget_live
DELETE FROM state.progress WHERE schema_name = 'views' AND view = ANY ($1);

-- name: promote_aside
UPDATE state.progress SET schema_name = 'views' WHERE schema_name = 'replay' AND view = ANY ($1);
