-- name: tables
CREATE TABLE line_fingerprints (
    fingerprint bigint NOT NULL,
    file bigint NOT NULL,
    since timestamptz NOT NULL,  -- the first time that the file had the line; `dated` is the last
    dated timestamptz NOT NULL,
    space text COLLATE "C" NOT NULL,
    PRIMARY KEY (space, fingerprint, file)
);

-- name: write
INSERT INTO line_fingerprints AS known (space, fingerprint, file, since, dated)
SELECT * FROM unnest($1::text[], $2::bigint[], $3::bigint[], $4::timestamptz[], $5::timestamptz[])
ON CONFLICT (space, fingerprint, file) DO UPDATE
SET since = least(known.since, excluded.since), dated = greatest(known.dated, excluded.dated)
WHERE excluded.since < known.since OR excluded.dated > known.dated;
