DROP FUNCTION log.append, log.backlog;

-- The events of a batch that `log.closed` turns away, counted from 0.
CREATE FUNCTION log.turned_away(
    recorded timestamptz, spaces text[], sessions text[], times timestamptz[], bodies bytea[]
) RETURNS integer[] LANGUAGE sql STABLE
RETURN array(
    SELECT number - 1
    FROM unnest(spaces, sessions, times, bodies) WITH ORDINALITY AS batch (space, session, at, body, number)
    WHERE EXISTS (
        SELECT FROM log.closed
        WHERE closed.space = batch.space COLLATE "C" AND session_hash = log.session_hash(batch.session)
          AND coalesce(batch.at, recorded) < until AND position(marker IN batch.body) > 0
        OFFSET 0
    )
);

-- Positions are drawn under a lock that lasts until commit, so they become visible in order.
-- Events without a time get that of the append, a microsecond apart, so that paging by time skips none.
-- Returns the events that were not stored, counted from 0.
CREATE FUNCTION log.append(
    recorded timestamptz,
    spaces text[], keys uuid[], actors text[], kinds text[], versions smallint[],
    sessions text[], times timestamptz[], bodies bytea[]
) RETURNS integer[] LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off AS $$
DECLARE
    head bigint;
    closed_until timestamptz;
    left_out integer[] := '{}';
    stored bigint;
BEGIN
    IF current_setting('synchronous_commit') = 'off' THEN
        PERFORM set_config('synchronous_commit', 'on', true);
    END IF;
    PERFORM pg_advisory_xact_lock(x'62730001'::integer, 0);
    SELECT coalesce(max(position), 0), (SELECT max(until) FROM log.closed) INTO head, closed_until FROM log.events;
    IF closed_until > recorded OR closed_until > ANY (times) THEN
        left_out := log.turned_away(recorded, spaces, sessions, times, bodies);
    END IF;

    INSERT INTO log.events (position, space, key, actor, kind, version, session, happened_at, body, recorded_at)
    SELECT head + 1 + number, space, key, actor, kind, version, session,
           coalesce(at, recorded + number * interval '1 microsecond'), body, recorded
    FROM (
        SELECT generate_series(0, cardinality(keys) - 1), unnest(spaces), unnest(keys), unnest(actors),
               unnest(kinds), unnest(versions), unnest(sessions), unnest(times), unnest(bodies)
    ) batch (number, space, key, actor, kind, version, session, at, body)
    WHERE number <> ALL (left_out)
    ON CONFLICT (space, key) DO NOTHING;
    GET DIAGNOSTICS stored = ROW_COUNT;

    IF stored < cardinality(keys) THEN
        EXECUTE 'SELECT array(SELECT generate_series(0, $2 - 1)
                              EXCEPT SELECT position - $1 - 1 FROM log.events WHERE position > $1 ORDER BY 1)'
        INTO left_out USING head, cardinality(keys);
    END IF;
    IF stored = 0 THEN
        UPDATE log.fence SET crossings = crossings + 1;
    END IF;
    RETURN left_out;
END $$;

-- What a view copies from an event without passing it through the projector.
CREATE VIEW log.recorded AS
SELECT position, key, space, actor, session, happened_at AS at, least(happened_at, recorded_at) AS dated, body
FROM log.events
WHERE kind <> 'erased';
