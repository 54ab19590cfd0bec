-- name: tables
CREATE TABLE line_fingerprints (
    fingerprint bigint NOT NULL,
    file bigint NOT NULL,
    dated timestamptz NOT NULL,
    space text COLLATE "C" NOT NULL,
    PRIMARY KEY (space, fingerprint, file)
);

-- name: write
INSERT INTO line_fingerprints (space, fingerprint, file, dated)
SELECT unnest($1::text[]), unnest($2::bigint[]), unnest($3::bigint[]), unnest($4::timestamptz[])
ON CONFLICT (space, fingerprint, file) DO UPDATE SET dated = excluded.dated WHERE excluded.dated > line_fingerprints.dated;
