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
    PRIMARY KEY (space, session)
) WITH (fillfactor = 60);

-- name: indexes
CREATE INDEX sessions_by_start ON sessions (space, started_at, position);
CREATE INDEX sessions_by_terminal ON sessions (space, terminal) WHERE terminal IS NOT NULL;

-- name: write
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
    END;
