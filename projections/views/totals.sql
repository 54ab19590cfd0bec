-- name: tables
-- Each amount stands in its session's day (UTC), four hours, hour and minute. Any stretch of time in any zone
-- is then some whole days, with a few shorter spans at its ends. It also stands in the day, hour and quarter
-- of an hour of all sessions together, of which there are far fewer.
CREATE TABLE totals (
    dated timestamptz NOT NULL,  -- the start of the span
    tokens bigint NOT NULL,
    unpriced_tokens bigint NOT NULL,
    lines_added bigint NOT NULL,
    lines_removed bigint NOT NULL,
    session_key bigint NOT NULL,  -- a hash, small enough for any index
    prompts integer NOT NULL,
    events integer NOT NULL,
    minutes smallint NOT NULL,
    together boolean NOT NULL,  -- all sessions and actors are
    reported boolean NOT NULL,  -- by a client that counts tokens for itself
    space text COLLATE "C" NOT NULL,
    session text COLLATE "C" NOT NULL,  -- this, the actor and the model are empty where unknown
    actor text COLLATE "C" NOT NULL,
    model text COLLATE "C" NOT NULL,
    cost numeric(28, 9) NOT NULL,
    -- A reply or an edit that may be reported again has a minute to itself, so that it can be taken off again.
    fact bigint,
    rank bigint,
    -- The first and the last minute in a session's day, which tell on which side of any midnight it was at work.
    first_at timestamptz,
    last_at timestamptz
) WITH (fillfactor = 90);
CREATE INDEX totals_by_span ON totals (space, together, minutes, dated, session_key);
CREATE INDEX days_without_ends ON totals (space) WHERE minutes = 1440 AND NOT together AND first_at IS NULL;
CREATE INDEX totals_by_fact ON totals (fact, space) WHERE fact IS NOT NULL;

-- Each report of a prompt, as in the `sightings` of the logs view.
CREATE TABLE prompt_sightings (
    position bigint NOT NULL,
    fact bigint,
    same_id bigint,
    imported boolean NOT NULL,
    space text COLLATE "C" NOT NULL
);
CREATE INDEX prompt_sightings_by_fact ON prompt_sightings (imported, fact, space);
CREATE INDEX prompt_sightings_by_id ON prompt_sightings (imported, same_id, space) WHERE same_id IS NOT NULL;

-- name: indexes
CREATE INDEX reporting_sessions ON totals (space, minutes, session) WHERE reported AND NOT together;

-- name: columns
space, session, actor, model, reported, dated, events, prompts, tokens, unpriced_tokens, cost, lines_added, lines_removed

-- name: add_amounts
-- Adds the rows of `amounts`, which may be negative. A row of the totals goes when its last event does.
MERGE INTO totals old
USING (
    SELECT space COLLATE "C", CASE WHEN together THEN '' ELSE session END COLLATE "C" AS session,
           CASE WHEN together THEN '' ELSE actor END COLLATE "C" AS actor, model COLLATE "C", reported,
           date_bin(length, dated, 'epoch') AS dated, minutes, together,
           sum(events) AS events, sum(prompts) AS prompts, sum(tokens) AS tokens,
           sum(unpriced_tokens) AS unpriced_tokens, sum(cost) AS cost, sum(lines_added) AS lines_added,
           sum(lines_removed) AS lines_removed,
           min(dated) FILTER (WHERE minutes = 1440 AND NOT together) AS first_at,
           max(dated) FILTER (WHERE minutes = 1440 AND NOT together) AS last_at,
           bool_or(events < 0) AS has_shrunk
    FROM amounts,
    (VALUES (1440, false), (240, false), (60, false), (1, false), (1440, true), (60, true), (15, true)) span (minutes, together),
    make_interval(mins => minutes) length
    WHERE minutes > 1 OR fact IS NULL
    GROUP BY 1, 2, 3, 4, 5, 6, 7, 8
) new
ON (old.space, old.together, old.minutes, old.dated, old.session_key, old.session, old.actor, old.model, old.reported) = (
    new.space, new.together, new.minutes, new.dated, hashtextextended(new.session, 0), new.session, new.actor, new.model,
    new.reported
) AND old.fact IS NULL
WHEN MATCHED AND old.events + new.events = 0 THEN DELETE
WHEN MATCHED THEN UPDATE SET
    events = old.events + new.events,
    prompts = old.prompts + new.prompts,
    tokens = old.tokens + new.tokens,
    unpriced_tokens = old.unpriced_tokens + new.unpriced_tokens,
    cost = old.cost + new.cost,
    lines_added = old.lines_added + new.lines_added,
    lines_removed = old.lines_removed + new.lines_removed,
    first_at = CASE WHEN has_shrunk AND (new.first_at <= old.first_at OR new.last_at >= old.last_at) THEN NULL
        ELSE least(old.first_at, new.first_at) END,
    last_at = greatest(old.last_at, new.last_at)
WHEN NOT MATCHED THEN INSERT (@columns, minutes, together, first_at, last_at, session_key)
VALUES (@columns, minutes, together, first_at, last_at, hashtextextended(session, 0))

-- name: write_amounts
WITH new AS (
    SELECT space, session, actor, model, reported, to_timestamp(minute * 60::bigint) AS dated, events, 0 AS prompts,
           tokens, CASE WHEN cost IS NULL THEN tokens ELSE 0 END AS unpriced_tokens,
           coalesce(cost, '0')::numeric(28, 9) AS cost, lines_added, lines_removed, fact, rank,
           CASE WHEN fact IS NOT NULL THEN (
               SELECT rank FROM totals old WHERE old.space = sent.space AND old.fact = sent.fact
           ) END AS counted_rank
    FROM unnest(
        $1::text[], $2::text[], $3::text[], $4::text[], $5::integer[], $6::integer[], $7::boolean[], $8::bigint[],
        $9::text[], $10::bigint[], $11::bigint[], $12::bigint[], $13::bigint[]
    ) sent (space, session, actor, model, minute, events, reported, tokens, cost, lines_added, lines_removed, fact, rank)
), replaced AS (
    DELETE FROM totals old USING new
    WHERE new.rank >= counted_rank AND (old.space, old.fact) = (new.space, new.fact)
    RETURNING old.*
), counted AS (
    INSERT INTO totals (@columns, fact, rank, minutes, together, session_key)
    SELECT @columns, fact, rank, 1, false, hashtextextended(session, 0) FROM new
    WHERE fact IS NOT NULL AND rank >= coalesce(counted_rank, rank)
), amounts AS (
    SELECT @columns, fact FROM new WHERE rank >= coalesce(counted_rank, rank)
    UNION ALL
    SELECT space, session, actor, model, reported, dated, -events, -prompts, -tokens, -unpriced_tokens, -cost,
           -lines_added, -lines_removed, fact
    FROM replaced
)
@add_amounts;

-- name: find_ends
-- For the days that may have lost their first or last minute.
UPDATE totals day SET (first_at, last_at) = (
    SELECT min(dated), max(dated) FROM totals
    WHERE NOT together AND minutes = 1 AND dated >= day.dated AND dated < day.dated + interval '24 hours'
      AND (space, session_key, session, actor, model, reported)
          = (day.space, day.session_key, day.session, day.actor, day.model, day.reported)
)
WHERE space = ANY ($1) AND minutes = 1440 AND NOT together AND first_at IS NULL;

-- name: write_sightings
INSERT INTO prompt_sightings (space, position, fact, same_id, imported)
SELECT * FROM unnest($1::text[], $2::bigint[], $3::bigint[], $4::bigint[], $5::boolean[]);

-- name: write_prompts
WITH sightings AS NOT MATERIALIZED (
    SELECT *, NULL::timestamptz AS incomplete_at FROM prompt_sightings
), amounts AS (
    SELECT space, session, actor, model, false AS reported, to_timestamp(minute * 60::bigint) AS dated, 1 AS events,
           1 AS prompts, 0 AS tokens, 0 AS unpriced_tokens, 0.0 AS cost, 0 AS lines_added, 0 AS lines_removed,
           NULL::bigint AS fact
    FROM unnest(
        $1::text[], $2::text[], $3::text[], $4::text[], $5::integer[], $6::bigint[], $7::bigint[], $8::bigint[],
        $9::boolean[], '{}'::timestamptz[]
    ) new (space, session, actor, model, minute, position, fact, same_id, imported, incomplete_at)
    WHERE @is_first_report
)
@add_amounts;
