-- name: tables
-- Each amount stands four times: in its day (UTC), its four hours, its hour and its minute. Any stretch of
-- time in any zone is then some whole days, with a few shorter spans at its ends.
CREATE TABLE totals (
    dated timestamptz NOT NULL,  -- the start of the span
    tokens bigint NOT NULL,
    unpriced_tokens bigint NOT NULL,
    lines_added bigint NOT NULL,
    lines_removed bigint NOT NULL,
    prompts integer NOT NULL,
    events integer NOT NULL,
    minutes smallint NOT NULL,  -- 1440, 240, 60 or 1
    reported boolean NOT NULL,  -- by a client that counts tokens for itself
    owner bigint NOT NULL,  -- a hash of the session, actor, model and `reported`, small enough for any index
    space text COLLATE "C" NOT NULL,
    session text COLLATE "C" NOT NULL,  -- this and the model are empty where unknown
    actor text COLLATE "C" NOT NULL,
    model text COLLATE "C" NOT NULL,
    cost numeric(28, 9) NOT NULL,
    PRIMARY KEY (space, minutes, dated, owner)
) WITH (fillfactor = 90);

-- The report that counts for each reply and edit, to be taken off the totals when a better one arrives.
CREATE TABLE counted_facts (
    fact bigint NOT NULL,
    rank bigint NOT NULL,
    tokens bigint NOT NULL,
    minute integer NOT NULL,
    lines_added integer NOT NULL,
    lines_removed integer NOT NULL,
    space text COLLATE "C" NOT NULL,
    session text NOT NULL,
    actor text NOT NULL,
    model text NOT NULL,
    cost numeric(28, 9),
    PRIMARY KEY (space, fact)
);

-- Each report of a prompt, as in the `sightings` of the logs view.
CREATE TABLE prompt_sightings (
    position bigint NOT NULL,
    fact bigint,
    prompt bigint,
    imported boolean NOT NULL,
    space text COLLATE "C" NOT NULL
);
CREATE INDEX prompt_sightings_by_fact ON prompt_sightings (space, fact);
CREATE INDEX prompt_sightings_by_prompt ON prompt_sightings (space, prompt) WHERE prompt IS NOT NULL;

-- name: indexes
CREATE INDEX reporting_sessions ON totals (space, session) WHERE reported AND minutes = 1440;

-- name: add_amounts
-- Adds the rows of `amounts`, with a sign of 1 or -1. A row of the totals goes when its last event does.
MERGE INTO totals old
USING (
    SELECT space, minutes, to_timestamp(minute / minutes * minutes * 60::bigint) AS dated,
           hashtextextended(json_build_array(session, actor, model, reported)::text, 0) AS owner,
           session, actor, model, reported, sum(events) AS events, sum(prompts) AS prompts, sum(tokens) AS tokens,
           sum(unpriced_tokens) AS unpriced_tokens, sum(cost) AS cost, sum(lines_added) AS lines_added,
           sum(lines_removed) AS lines_removed
    FROM (
        SELECT space COLLATE "C", session COLLATE "C", actor COLLATE "C", model COLLATE "C", minute, reported,
               sum(sign * events) AS events, sum(prompts) AS prompts, sum(sign * tokens) AS tokens,
               sum(CASE WHEN cost IS NULL THEN sign * tokens ELSE 0 END) AS unpriced_tokens,
               coalesce(sum(sign * cost), 0) AS cost, sum(sign * lines_added) AS lines_added,
               sum(sign * lines_removed) AS lines_removed
        FROM amounts
        GROUP BY 1, 2, 3, 4, 5, 6
    ) by_minute, unnest('{1440, 240, 60, 1}'::smallint[]) minutes
    GROUP BY space, minutes, minute / minutes, session, actor, model, reported
) new
ON (old.space, old.minutes, old.dated, old.owner) = (new.space, new.minutes, new.dated, new.owner)
WHEN MATCHED AND old.events + new.events = 0 THEN DELETE
WHEN MATCHED THEN UPDATE SET
    events = old.events + new.events,
    prompts = old.prompts + new.prompts,
    tokens = old.tokens + new.tokens,
    unpriced_tokens = old.unpriced_tokens + new.unpriced_tokens,
    cost = old.cost + new.cost,
    lines_added = old.lines_added + new.lines_added,
    lines_removed = old.lines_removed + new.lines_removed
WHEN NOT MATCHED THEN INSERT (
    space, minutes, dated, owner, session, actor, model, reported, events, prompts, tokens, unpriced_tokens, cost,
    lines_added, lines_removed
) VALUES (
    space, minutes, dated, owner, session, actor, model, reported, events, prompts, tokens, unpriced_tokens, cost,
    lines_added, lines_removed
)

-- name: write_amounts
WITH new AS (
    SELECT space, session, actor, model, minute, events, reported, tokens, cost::numeric(28, 9), lines_added,
           lines_removed, fact, rank
    FROM unnest(
        $1::text[], $2::text[], $3::text[], $4::text[], $5::integer[], $6::integer[], $7::boolean[], $8::bigint[],
        $9::text[], $10::bigint[], $11::bigint[], $12::bigint[], $13::bigint[]
    ) new (space, session, actor, model, minute, events, reported, tokens, cost, lines_added, lines_removed, fact, rank)
), better AS (
    INSERT INTO counted_facts AS old (
        space, fact, rank, session, actor, model, minute, tokens, cost, lines_added, lines_removed
    )
    SELECT space, fact, rank, session, actor, model, minute, tokens, cost, lines_added, lines_removed
    FROM new WHERE fact IS NOT NULL
    ON CONFLICT (space, fact) DO UPDATE
    SET (rank, session, model, minute, tokens, cost, lines_added, lines_removed) = (
        excluded.rank, excluded.session, excluded.model, excluded.minute, excluded.tokens, excluded.cost,
        excluded.lines_added, excluded.lines_removed
    )
    WHERE excluded.rank >= old.rank
    RETURNING *
), amounts AS (
    SELECT 1 AS sign, events, 0 AS prompts, space, session, actor, model, minute, reported, tokens, cost, lines_added,
           lines_removed
    FROM new WHERE fact IS NULL
    UNION ALL
    SELECT 1, 1, 0, space, session, actor, model, minute, false, tokens, cost, lines_added, lines_removed FROM better
    UNION ALL  -- this statement still sees the table as it was before
    SELECT -1, 1, 0, space, old.session, old.actor, old.model, old.minute, false, old.tokens, old.cost,
           old.lines_added, old.lines_removed
    FROM better JOIN counted_facts old USING (space, fact)
)
@add_amounts;

-- name: write_sightings
INSERT INTO prompt_sightings (space, position, fact, prompt, imported)
SELECT * FROM unnest($1::text[], $2::bigint[], $3::bigint[], $4::bigint[], $5::boolean[]);

-- name: write_prompts
-- A prompt is left out if the other source reported it first: by its id, else by its text and occurrence.
WITH amounts AS (
    SELECT 1 AS sign, 1 AS events, 1 AS prompts, space, session, actor, model, minute, false AS reported, 0 AS tokens,
           0.0 AS cost, 0 AS lines_added, 0 AS lines_removed
    FROM unnest(
        $1::text[], $2::text[], $3::text[], $4::text[], $5::integer[], $6::bigint[], $7::bigint[], $8::bigint[],
        $9::boolean[]
    ) new (space, session, actor, model, minute, position, fact, prompt, imported)
    WHERE (
        SELECT count(*) FILTER (WHERE s.imported <> new.imported AND s.prompt = new.prompt) = 0
           AND count(*) FILTER (WHERE s.imported <> new.imported AND (s.prompt IS NULL OR new.prompt IS NULL))
               <= count(*) FILTER (WHERE s.imported = new.imported AND s.fact = new.fact)
        FROM prompt_sightings s
        WHERE s.space = new.space AND (s.fact = new.fact OR s.prompt = new.prompt) AND s.position < new.position
    )
)
@add_amounts;
