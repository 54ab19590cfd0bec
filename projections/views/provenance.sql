-- name: tables
CREATE TABLE line_fingerprints (
    fingerprint bigint NOT NULL,
    file bigint NOT NULL,
    since timestamptz NOT NULL,  -- the first time that the file had the line
    dated timestamptz NOT NULL,  -- the end of the last hour in which it did, so that a repeat seldom writes
    space text COLLATE "C" NOT NULL,
    PRIMARY KEY (space, fingerprint, file)
);

-- name: write
-- In the order of the index, whose pages are then visited once each.
MERGE INTO line_fingerprints known
USING (
    SELECT space, fingerprint, file, min(dated) AS since,
           date_bin('1 hour', max(dated), 'epoch') + '1 hour' AS dated
    FROM (
        SELECT space COLLATE "C", file, dated, unnest(fingerprints::bigint[]) AS fingerprint
        FROM (
            SELECT unnest($1::text[]), unnest($2::bigint[]), unnest($3::timestamptz[]), unnest($4::text[])
        ) events (space, file, dated, fingerprints)
    ) lines
    GROUP BY fingerprint, file, space
    ORDER BY fingerprint, file, space
) new
ON (known.space, known.fingerprint, known.file) = (new.space, new.fingerprint, new.file)
WHEN NOT MATCHED THEN INSERT (space, fingerprint, file, since, dated) VALUES (space, fingerprint, file, since, dated)
WHEN MATCHED AND (new.since < known.since OR new.dated > known.dated) THEN
    UPDATE SET since = least(known.since, new.since), dated = greatest(known.dated, new.dated);
