-- name: tables
CREATE TABLE summaries (
    dated timestamptz NOT NULL,  -- of the oldest event that it rests on, so a window shows it whole or not at all
    filled_at timestamptz,  -- null while it is empty
    until timestamptz,  -- how far the draft goes, which is where the session's chronicle was completed
    edits bigint,  -- an edit can move to another session without an event in this one, so reads count them
    space text COLLATE "C" NOT NULL,
    session text COLLATE "C" NOT NULL,
    links bigint[],  -- the commits and the terminal whose events may change it without naming the session
    draft bytea,  -- this and the timeline stay null where they cannot be stored
    timeline bytea,
    PRIMARY KEY (space, session)
);
ALTER TABLE summaries ALTER draft SET STORAGE MAIN, ALTER draft SET STATISTICS 0, ALTER timeline SET STATISTICS 0;
CREATE INDEX summaries_by_link ON summaries USING gin (links) WITH (fastupdate = off) WHERE links IS NOT NULL;

-- name: indexes
CREATE INDEX empty_summaries ON summaries (dated) WHERE filled_at IS NULL;

-- name: nothing
filled_at = NULL, until = NULL, edits = NULL, links = NULL, draft = NULL, timeline = NULL

-- name: empty
INSERT INTO summaries AS old (space, session, dated)
SELECT * FROM unnest($1::text[], $2::text[], $3::timestamptz[])
ON CONFLICT (space, session) DO UPDATE SET dated = least(old.dated, excluded.dated), @nothing
WHERE old.filled_at IS NOT NULL OR excluded.dated < old.dated;

-- name: empty_linked
UPDATE summaries SET @nothing WHERE links && $1::bigint[];
