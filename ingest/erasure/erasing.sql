-- name: begin
INSERT INTO state.erasures DEFAULT VALUES;

-- name: note
INSERT INTO state.erasures (space, erased_by, events, before) VALUES ($1, $2, $3, $4);

-- name: end
DELETE FROM state.erasures WHERE space IS NULL;
DELETE FROM state.session_owners owners USING log.events WHERE events.position = owners.position AND kind = 'erased';

-- name: noted
SELECT id::text, space, erased_by, events, before FROM state.erasures ORDER BY space;

-- name: chosen
($1::text IS NULL OR space = $1)
AND ($2 IN (session, actor || ':' || session) OR least(happened_at, recorded_at) < $3)
AND kind NOT IN ('erased', 'erasure')

-- name: only_keys
kind = 'erased', version = 1, actor = '', session = NULL, happened_at = 'epoch', recorded_at = 'epoch'

-- name: keep_latest
ON CONFLICT (space, session_hash, marker) DO UPDATE SET until = greatest(closed.until, excluded.until)

-- name: count
SELECT space, count(*), array_agg(DISTINCT session) AS sessions FROM log.events WHERE @chosen GROUP BY space;

-- name: close_chosen
INSERT INTO log.closed (space, session_hash, marker, until)
SELECT space, log.session_hash(session), '', least($3, now())
FROM log.events
WHERE @chosen AND session IS NOT NULL
GROUP BY space, session
@keep_latest;

-- name: erase_chosen
UPDATE log.events SET @only_keys, body = $4 WHERE @chosen;

-- name: close_session
INSERT INTO log.closed (space, session_hash, marker, until) VALUES ($1, log.session_hash($2), $3, least($4, now()))
@keep_latest;

-- name: was_closed
SELECT EXISTS (SELECT FROM log.closed WHERE session_hash = log.session_hash($1));

-- name: sessions_from
SELECT DISTINCT session FROM log.events
WHERE ($1::text IS NULL OR space = $1) AND starts_with(session, $2)
ORDER BY session
LIMIT 10;

-- name: rewrite
UPDATE log.events SET session = $2, body = $3 WHERE position = $1;

-- name: erase_one
UPDATE log.events SET @only_keys, body = $2 WHERE position = $1;

-- name: vacuum
VACUUM (INDEX_CLEANUP ON, TRUNCATE OFF) log.events, pg_catalog.pg_statistic;
