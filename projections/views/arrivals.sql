-- name: tables
CREATE TABLE arrivals (
    dated timestamptz NOT NULL,  -- the start of the minute
    events integer NOT NULL,
    space text COLLATE "C" NOT NULL,
    PRIMARY KEY (space, dated)
) WITH (fillfactor = 80);

-- name: indexes
CREATE INDEX arrivals_by_minute ON arrivals (dated);

-- name: write
INSERT INTO arrivals (space, dated, events)
SELECT space, date_bin('1 minute', recorded_at, 'epoch'), sum(events)
FROM unnest($1::text[], $2::timestamptz[], $3::integer[]) AS appended (space, recorded_at, events)
GROUP BY 1, 2
ON CONFLICT (space, dated) DO UPDATE SET events = arrivals.events + excluded.events;
