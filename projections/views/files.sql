-- name: tables
CREATE TABLE files (
    file bigint NOT NULL,
    name bigint NOT NULL,
    dated timestamptz NOT NULL,
    space text COLLATE "C" NOT NULL,
    path text NOT NULL,
    folded text COLLATE "C" NOT NULL,
    PRIMARY KEY (space, file)
) WITH (fillfactor = 80);

-- `is_root` is false where the sender knew only its working folder.
CREATE TABLE worktrees (
    folder bigint NOT NULL,
    mark bigint NOT NULL,
    dated timestamptz NOT NULL,
    is_root boolean NOT NULL,
    space text COLLATE "C" NOT NULL,
    PRIMARY KEY (space, folder, mark)
) WITH (fillfactor = 80);

-- name: indexes
CREATE INDEX files_by_name ON files (space, name);

-- name: write_files
INSERT INTO files (space, file, name, path, folded, dated)
SELECT unnest($1::text[]), unnest($2::bigint[]), unnest($3::bigint[]), unnest($4::text[]), unnest($5::text[]),
       unnest($6::timestamptz[])
ON CONFLICT (space, file) DO UPDATE SET dated = greatest(files.dated, excluded.dated);

-- name: write_worktrees
INSERT INTO worktrees (space, folder, mark, is_root, dated)
SELECT space, folder, mark, bool_or(is_root), max(dated)
FROM unnest($1::text[], $2::bigint[], $3::bigint[], $4::boolean[], $5::timestamptz[])
    AS seen (space, folder, mark, is_root, dated)
GROUP BY space, folder, mark
ON CONFLICT (space, folder, mark) DO UPDATE
SET is_root = worktrees.is_root OR excluded.is_root, dated = greatest(worktrees.dated, excluded.dated);
