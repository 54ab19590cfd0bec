-- name: tables
CREATE TABLE files (
    file bigint NOT NULL,
    name bigint NOT NULL,
    dated timestamptz NOT NULL,
    loose_position bigint NOT NULL,  -- of the last edit that named no root commit, or 0
    first_edit bigint,  -- its position
    space text COLLATE "C" NOT NULL,
    path text NOT NULL,
    folded text COLLATE "C" NOT NULL,
    hour timestamptz GENERATED ALWAYS AS (date_bin('1 hour', dated, '2000-01-01Z')) STORED,  -- seldom moves in its index
    PRIMARY KEY (space, file)
) WITH (fillfactor = 80);

-- The edited files again. Their rows in `files` change too often for an index that is slow to write.
CREATE TABLE edited_paths (
    file bigint NOT NULL,
    dated timestamptz NOT NULL DEFAULT 'infinity',  -- it only leads to `files`, which has the time
    space text COLLATE "C" NOT NULL,
    folded text COLLATE "C" NOT NULL
);

-- `is_root` is false where the sender knew only its working folder.
CREATE TABLE worktrees (
    folder bigint NOT NULL,
    repository_id bigint NOT NULL,
    dated timestamptz NOT NULL,
    is_root boolean NOT NULL,
    name_rank smallint NOT NULL,
    space text COLLATE "C" NOT NULL,
    name text NOT NULL,  -- the repository's
    path text NOT NULL,
    name_key bigint GENERATED ALWAYS AS (hashtextextended(name, 0)) STORED,  -- small enough for any index
    PRIMARY KEY (space, folder, repository_id, name_key)
) WITH (fillfactor = 80);

-- What a person last said of a folder and a repository, with `link` or `unlink`.
CREATE TABLE verdicts (
    folder bigint NOT NULL,
    repository_id bigint NOT NULL,
    position bigint NOT NULL,
    dated timestamptz NOT NULL DEFAULT 'infinity',
    linked boolean NOT NULL,
    space text COLLATE "C" NOT NULL,
    PRIMARY KEY (space, folder, repository_id)
);

-- name: indexes
CREATE INDEX files_by_name ON files (space, name);
CREATE INDEX files_by_hour ON files (space, hour) WHERE first_edit IS NOT NULL;
CREATE INDEX edited_paths_by_trigram ON edited_paths USING gin (state.trigrams(folded)) WITH (gin_pending_list_limit = 64);
CREATE INDEX worktrees_by_repository ON worktrees (space, repository_id);

-- name: write_files
WITH written AS (
    INSERT INTO files (space, file, name, path, folded, dated, loose_position, first_edit)
    SELECT * FROM unnest(
        $1::text[], $2::bigint[], $3::bigint[], $4::text[], $5::text[], $6::timestamptz[], $7::bigint[], $8::bigint[]
    )
    ON CONFLICT (space, file) DO UPDATE
    SET dated = greatest(files.dated, excluded.dated),
        loose_position = greatest(files.loose_position, excluded.loose_position),
        first_edit = least(files.first_edit, excluded.first_edit)
    RETURNING space, file, folded, first_edit
)
INSERT INTO edited_paths (space, file, folded)
SELECT space, file, folded FROM written WHERE first_edit >= (SELECT min(position) FROM unnest($8) position);

-- name: write_worktrees
INSERT INTO worktrees (space, folder, path, repository_id, name, name_rank, is_root, dated)
SELECT space, folder, min(path), repository_id, name, max(name_rank), bool_or(is_root), max(dated)
FROM unnest(
    $1::text[], $2::bigint[], $3::text[], $4::bigint[], $5::text[], $6::smallint[], $7::boolean[], $8::timestamptz[]
) AS seen (space, folder, path, repository_id, name, name_rank, is_root, dated)
GROUP BY space, folder, repository_id, name
ON CONFLICT (space, folder, repository_id, name_key) DO UPDATE
SET name_rank = greatest(worktrees.name_rank, excluded.name_rank),
    is_root = worktrees.is_root OR excluded.is_root,
    dated = greatest(worktrees.dated, excluded.dated);

-- name: write_verdicts
INSERT INTO verdicts (space, folder, repository_id, linked, position)
SELECT * FROM unnest($1::text[], $2::bigint[], $3::bigint[], $4::boolean[], $5::bigint[])
ON CONFLICT (space, folder, repository_id) DO UPDATE SET linked = excluded.linked, position = excluded.position;
