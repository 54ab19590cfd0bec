-- name: tables
CREATE TABLE file_versions (
    file bigint NOT NULL,  -- one of the file's copies
    inputs bigint NOT NULL,  -- a digest of the paths that were replayed, its own and those of its sources
    rules bigint NOT NULL,  -- a digest of the code that replayed them
    edits bigint NOT NULL,  -- how many were replayed
    position_sum numeric NOT NULL,  -- of those edits, so that one which arrived late or was replaced shows
    last_at timestamptz NOT NULL,
    last_position bigint NOT NULL,
    dated timestamptz NOT NULL,  -- of the oldest event that it rests on, so a window shows it whole or not at all
    space text COLLATE "C" NOT NULL,
    lacking text[] NOT NULL,  -- the hashes of versions that a late checkpoint could still supply
    asked bytea NOT NULL,  -- the request that it was made for, which `verify` repeats
    latest bytea,  -- the file's last version alone, where that is enough to go on from
    replay bytea NOT NULL,  -- empty if it would be too large
    PRIMARY KEY (space, file, inputs)
);
ALTER TABLE file_versions
    ALTER latest SET STORAGE EXTERNAL, ALTER replay SET STORAGE EXTERNAL,  -- they are compressed already
    ALTER latest SET STATISTICS 0, ALTER replay SET STATISTICS 0;

CREATE TABLE imported_clones (  -- those whose files have not been replayed since
    dated timestamptz NOT NULL,
    space text COLLATE "C" NOT NULL,
    root text NOT NULL
);
CREATE UNIQUE INDEX imported_clones_by_root ON imported_clones (space, hashtextextended(root, 0));

-- name: note_clones
INSERT INTO imported_clones (space, root, dated)
SELECT * FROM unnest($1::text[], $2::text[], $3::timestamptz[])
ON CONFLICT DO NOTHING;
