-- name: tables
CREATE TABLE sessions (
    space text COLLATE "C" NOT NULL,
    session text COLLATE "C" NOT NULL,
    position bigint NOT NULL,
    actor text NOT NULL,
    started_at timestamptz NOT NULL,
    dated timestamptz NOT NULL,
    active_at timestamptz,
    ended_at timestamptz,
    imported boolean NOT NULL,
    terminal text COLLATE "C",
    ai_tool text,
    branch text,
    model text,
    folder text,
    remote text,
    repo text,
    terminal_name text,
    config bytea,
    title bytea,
    title_dated timestamptz,
    project text,  -- the last part of `repo`, else of `remote`, else of `folder`
    last_position bigint NOT NULL,
    branch_at timestamptz,  -- when each of these was seen, so that an event that arrives late changes nothing
    model_at timestamptz,
    title_at timestamptz,
    folder_at timestamptz,
    author text,  -- null where the actor did the work
    group_key bigint GENERATED ALWAYS AS (
        hash_array_extended(ARRAY[folder, project, coalesce(author, actor), ai_tool], 0)
    ) STORED,
    PRIMARY KEY (space, session)
) WITH (fillfactor = 60);
CREATE INDEX sessions_by_group ON sessions (space, group_key);

-- The sessions that are alike in all by which a list can be filtered.
CREATE TABLE session_groups (
    group_key bigint NOT NULL,
    dated timestamptz NOT NULL DEFAULT '-infinity',  -- a count of all time is of no use inside a window
    last_active_at timestamptz NOT NULL,
    sessions integer NOT NULL,
    space text COLLATE "C" NOT NULL,
    folder text,
    project text,
    author text NOT NULL,
    ai_tool text,
    PRIMARY KEY (space, group_key)
) WITH (fillfactor = 60);

-- How many of an agent's sessions started in each span of time, and how many were last active in it.
CREATE TABLE session_bounds (
    dated timestamptz NOT NULL,  -- the start of the span
    started integer NOT NULL,
    stopped integer NOT NULL,
    minutes smallint NOT NULL,
    space text COLLATE "C" NOT NULL,
    ai_tool text COLLATE "C" NOT NULL,  -- empty where unknown
    PRIMARY KEY (space, minutes, dated, ai_tool)
) WITH (fillfactor = 80);

-- name: indexes
CREATE INDEX sessions_by_start ON sessions (space, started_at, position);
CREATE INDEX sessions_by_title ON sessions USING gin (state.trigrams(lower(encode(title, 'escape') COLLATE "C")))
    WITH (gin_pending_list_limit = 64) WHERE title IS NOT NULL;
CREATE INDEX sessions_by_terminal ON sessions (space, terminal) WHERE terminal IS NOT NULL;

-- name: upsert
INSERT INTO sessions AS old
SELECT * FROM unnest(
    $1::text[], $2::text[], $3::bigint[], $4::text[], $5::timestamptz[], $6::timestamptz[], $7::timestamptz[],
    $8::timestamptz[], $9::boolean[], $10::text[], $11::text[], $12::text[], $13::text[], $14::text[],
    $15::text[], $16::text[], $17::text[], $18::bytea[], $19::bytea[], $20::timestamptz[], $21::text[],
    $22::bigint[], $23::timestamptz[], $24::timestamptz[], $25::timestamptz[], $26::timestamptz[],
    $27::text[]
)
ON CONFLICT (space, session) DO UPDATE SET
    started_at = least(old.started_at, excluded.started_at),
    dated = greatest(old.dated, excluded.dated),
    active_at = greatest(old.active_at, excluded.active_at),
    ended_at = greatest(old.ended_at, excluded.ended_at),
    imported = old.imported OR excluded.imported,
    terminal = coalesce(excluded.terminal, old.terminal),
    ai_tool = coalesce(excluded.ai_tool, old.ai_tool),
    branch = CASE WHEN excluded.branch_at < old.branch_at THEN old.branch ELSE coalesce(excluded.branch, old.branch) END,
    model = CASE WHEN excluded.model_at < old.model_at THEN old.model ELSE coalesce(excluded.model, old.model) END,
    folder = CASE WHEN excluded.folder_at < old.folder_at THEN excluded.folder ELSE coalesce(old.folder, excluded.folder) END,
    remote = coalesce(old.remote, excluded.remote),
    repo = coalesce(excluded.repo, old.repo),
    author = coalesce(excluded.author, old.author),
    terminal_name = coalesce(excluded.terminal_name, old.terminal_name),
    config = coalesce(excluded.config, old.config),
    title = CASE WHEN excluded.title_at < old.title_at THEN old.title ELSE coalesce(excluded.title, old.title) END,
    title_dated = CASE WHEN excluded.title_at < old.title_at THEN old.title_dated ELSE coalesce(excluded.title_dated, old.title_dated) END,
    last_position = excluded.last_position,
    branch_at = greatest(old.branch_at, excluded.branch_at),
    model_at = greatest(old.model_at, excluded.model_at),
    title_at = greatest(old.title_at, excluded.title_at),
    folder_at = least(old.folder_at, excluded.folder_at),
    project = CASE
        WHEN excluded.repo IS NOT NULL THEN excluded.project
        WHEN coalesce(old.repo, old.remote) IS NOT NULL THEN old.project
        WHEN excluded.remote IS NOT NULL OR old.folder IS NULL OR excluded.folder_at < old.folder_at THEN excluded.project
        ELSE old.project
    END

-- name: counted
space, session, group_key, folder, project, coalesce(author, actor) AS author, ai_tool, started_at,
greatest(active_at, ended_at) AS last_active_at

-- name: write
-- Each session is taken off the counts as it was, and added as it now is. Every part sees the tables as they were.
WITH written AS (
    @upsert
    RETURNING @counted
), moves AS (
    SELECT 1 AS sign, * FROM written
    UNION ALL
    SELECT -1, was.* FROM written, LATERAL (
        SELECT @counted FROM sessions s WHERE (s.space, s.session) = (written.space, written.session)
    ) was
), by_quarter AS (
    SELECT space, coalesce(ai_tool, '') COLLATE "C" AS ai_tool, date_bin('15 minutes', at, 'epoch') AS at,
           sum(started) AS started, sum(stopped) AS stopped
    FROM moves, LATERAL (VALUES (started_at, sign, 0), (last_active_at, 0, sign)) bound (at, started, stopped)
    GROUP BY 1, 2, 3
    HAVING (sum(started), sum(stopped)) <> (0, 0)
), by_span AS (
    SELECT date_bin(make_interval(mins => minutes), at, 'epoch') AS dated, sum(started) AS started,
           sum(stopped) AS stopped, minutes, space, ai_tool
    FROM by_quarter, unnest('{1440, 240, 60, 15}'::smallint[]) minutes
    GROUP BY 1, 4, 5, 6
    HAVING (sum(started), sum(stopped)) <> (0, 0)
), emptied AS (
    DELETE FROM session_bounds old USING by_span new
    WHERE (old.space, old.minutes, old.dated, old.ai_tool) = (new.space, new.minutes, new.dated, new.ai_tool)
      AND (old.started + new.started, old.stopped + new.stopped) = (0, 0)
    RETURNING new.*
), bounds AS (
    INSERT INTO session_bounds AS old
    SELECT * FROM by_span EXCEPT SELECT * FROM emptied
    ON CONFLICT (space, minutes, dated, ai_tool) DO UPDATE
    SET started = old.started + excluded.started, stopped = old.stopped + excluded.stopped
)
MERGE INTO session_groups old
USING (
    SELECT space, group_key, folder, project, author, ai_tool, sum(sign) AS sessions,
           max(last_active_at) FILTER (WHERE sign = 1) AS last_active_at,
           bool_or((space, session, group_key) NOT IN (SELECT space, session, group_key FROM written)) AS was_left
    FROM moves
    GROUP BY 1, 2, 3, 4, 5, 6
) new
ON (old.space, old.group_key) = (new.space, new.group_key)
WHEN MATCHED AND old.sessions + new.sessions = 0 THEN DELETE
WHEN MATCHED THEN UPDATE SET
    sessions = old.sessions + new.sessions,
    last_active_at = greatest(new.last_active_at, CASE WHEN NOT was_left THEN old.last_active_at ELSE (
        SELECT max(greatest(active_at, ended_at)) FROM sessions s
        WHERE (s.space, s.group_key) = (new.space, new.group_key)
          AND (space, session) NOT IN (SELECT space, session FROM written)
    ) END)
WHEN NOT MATCHED THEN INSERT (space, group_key, folder, project, author, ai_tool, sessions, last_active_at)
VALUES (space, group_key, folder, project, author, ai_tool, sessions, last_active_at);
