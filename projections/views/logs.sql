-- name: tables
CREATE TABLE logs (
    position bigint NOT NULL,
    at timestamptz NOT NULL,
    dated timestamptz NOT NULL,
    id uuid NOT NULL,
    space text COLLATE "C" NOT NULL,
    session text COLLATE "C",
    terminal text COLLATE "C",
    session_name text,
    ai_tool text,
    event_type text NOT NULL,
    speaker text,
    prompt_id text COLLATE "C",  -- set on prompts alone
    agent_id text COLLATE "C",  -- set on a subagent's logs alone
    words tsvector NOT NULL,
    body bytea NOT NULL
);
ALTER TABLE logs ALTER words SET STATISTICS 0, ALTER body SET STATISTICS 0;
ALTER TABLE logs ALTER words SET STORAGE MAIN, ALTER body SET STORAGE MAIN;

-- Each report of a turn or a command, live or from a transcript, whether or not it became a row of `logs`.
CREATE TABLE sightings (
    position bigint NOT NULL,
    fact bigint NOT NULL,
    same_id bigint,  -- a hash of the agent's own id for the prompt or the command
    incomplete_at timestamptz,  -- the time of a command that has no exit code
    imported boolean NOT NULL,
    space text COLLATE "C" NOT NULL
);
-- The space comes after the hash, which is quicker to compare and nearly always decides.
CREATE INDEX sightings_by_fact ON sightings (imported, fact, space);
CREATE INDEX sightings_by_id ON sightings (imported, same_id, space) WHERE same_id IS NOT NULL;

-- name: indexes
CREATE INDEX logs_by_time ON logs (space, at, position);
CREATE INDEX logs_by_session ON logs (space, session, at, position) WHERE session IS NOT NULL;
CREATE INDEX logs_by_terminal ON logs (space, terminal, at, position) WHERE terminal IS NOT NULL;
CREATE INDEX logs_by_word ON logs USING gin (words);
CREATE INDEX turns_by_position ON logs (space, position) WHERE speaker IS NOT NULL;
CREATE INDEX prompts_by_session ON logs (space, session, at, position) WHERE speaker = 'user';
CREATE INDEX prompts_by_id ON logs (space, prompt_id) WHERE prompt_id IS NOT NULL;
CREATE INDEX decisions_by_session ON logs (space, session) WHERE event_type IN ('user_answer', 'plan_approved', 'plan_rejected');

-- name: upkeep
-- An insert that finds the text index's list of pending entries too long merges those that it holds by then.
-- gin_clean_pending_list would go on to those that arrive meanwhile, in ever smaller and dearer rounds.
BEGIN;
SET LOCAL gin_pending_list_limit = '64kB';
SET LOCAL work_mem = '64MB';
INSERT INTO views.logs SELECT * FROM views.logs LIMIT 1;
ROLLBACK;

-- name: write_sightings
INSERT INTO sightings (space, position, fact, imported, same_id, incomplete_at)
SELECT unnest($1::text[]), unnest($2::bigint[]), unnest($3::bigint[]), unnest($4::boolean[]), unnest($5::bigint[]),
       unnest($6::timestamptz[]);

-- name: is_first_report
-- False if the other source reported `new` first: by the agent's id, else by occurrence. `totals` uses it too.
CASE
    WHEN new.fact IS NULL THEN true
    WHEN new.same_id IS NOT NULL AND (
        SELECT true FROM sightings s
        WHERE s.space = new.space AND s.same_id = new.same_id AND s.imported = (NOT new.imported)
          AND s.position < new.position
          AND NOT (new.imported AND new.incomplete_at IS NULL AND s.incomplete_at IS NOT NULL)
        LIMIT 1
    ) THEN false
    ELSE (
        SELECT CASE WHEN count(*) = 0 THEN true ELSE count(*) <= (
            SELECT count(*) FROM sightings own
            WHERE own.space = new.space AND own.imported = new.imported AND own.fact = new.fact
              AND own.position < new.position
        ) END
        FROM sightings s
        WHERE s.space = new.space AND s.imported = (NOT new.imported) AND s.fact = new.fact
          AND s.position < new.position AND (s.same_id IS NULL OR new.same_id IS NULL)
    )
END

-- name: write
INSERT INTO logs (
    space, position, at, dated, id, session, terminal, session_name, ai_tool, event_type, speaker, prompt_id,
    agent_id, words, body
)
SELECT space, position, at, dated, key, session, terminal, session_name, ai_tool, event_type, speaker, prompt_id,
       agent_id, words, body
FROM (
    SELECT * FROM (
        SELECT unnest($1::bigint[]), unnest($2::bigint[]), unnest($3::boolean[]), unnest($4::bigint[]),
               unnest($5::timestamptz[]), unnest($6::text[]), unnest($7::text[]), unnest($8::text[]), unnest($9::text[]),
               unnest($10::text[]), unnest($11::text[]), unnest($12::text[]), unnest($13::tsvector[])
    ) sent (position, fact, imported, same_id, incomplete_at, terminal, session_name, ai_tool, event_type, speaker, prompt_id, agent_id, words)
    JOIN log.recorded USING (position)
) new
WHERE @is_first_report;

-- name: drop_completed
-- Codex tells its hooks no exit code, so their report of a command gives way to that of the same session's transcript.
DELETE FROM logs WHERE ctid = ANY (ARRAY(
    SELECT found.ctid
    FROM unnest($1::text[], $2::text[], $3::bigint[]) new (space, session, same_id), LATERAL (
        SELECT position, incomplete_at FROM sightings
        WHERE space = new.space AND same_id = new.same_id AND NOT imported AND incomplete_at IS NOT NULL
        LIMIT 1
    ) hooks, LATERAL (
        SELECT ctid FROM logs
        WHERE space = new.space AND at = hooks.incomplete_at AND position = hooks.position
          AND session IS NOT DISTINCT FROM new.session
        LIMIT 1
    ) found
));

-- name: correct
-- A newer importer's reading of a record takes the place of the older one.
UPDATE logs
SET (event_type, speaker, prompt_id, agent_id, words, body) = (
    new.event_type, new.speaker, new.prompt_id, new.agent_id, new.words, recorded.body
)
FROM unnest($1::bigint[], $2::text[], $3::text[], $4::text[], $5::text[], $6::text[], $7::tsvector[])
    AS new (position, corrects, event_type, speaker, prompt_id, agent_id, words)
JOIN log.recorded USING (position)
WHERE (logs.space, logs.session, logs.at) = (recorded.space, recorded.session, recorded.at)
  AND logs.id::text = new.corrects AND logs.position < new.position;
