-- name: tables
CREATE TABLE undos (
    worktree bigint NOT NULL,
    at timestamptz NOT NULL,
    dated timestamptz NOT NULL,
    is_undone boolean NOT NULL,
    space text COLLATE "C" NOT NULL,
    actor text COLLATE "C" NOT NULL,
    change_id text COLLATE "C" NOT NULL,
    PRIMARY KEY (space, change_id, worktree, actor)
);

-- name: write
INSERT INTO undos AS old (space, actor, worktree, change_id, at, dated, is_undone)
SELECT unnest($1::text[]), unnest($2::text[]), unnest($3::bigint[]), unnest($4::text[]),
       unnest($5::timestamptz[]), unnest($6::timestamptz[]), unnest($7::boolean[])
ON CONFLICT (space, change_id, worktree, actor) DO UPDATE
SET (at, dated, is_undone) = (excluded.at, excluded.dated, excluded.is_undone)
WHERE excluded.at >= old.at;
