-- name: tables
CREATE TABLE line_marks (
    mark bigint NOT NULL,
    file bigint NOT NULL,
    dated timestamptz NOT NULL,
    space text COLLATE "C" NOT NULL,
    PRIMARY KEY (space, mark, file)
);

-- name: write
INSERT INTO line_marks (space, mark, file, dated)
SELECT unnest($1::text[]), unnest($2::bigint[]), unnest($3::bigint[]), unnest($4::timestamptz[])
ON CONFLICT (space, mark, file) DO UPDATE SET dated = excluded.dated WHERE excluded.dated > line_marks.dated;
