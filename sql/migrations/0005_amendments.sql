-- The actor of the first event of each session. It follows from the log; whichever replay comes first fills it.
CREATE TABLE state.session_owners (
    space text COLLATE "C" NOT NULL,
    session_hash bytea NOT NULL,
    position bigint NOT NULL,
    actor text NOT NULL,
    PRIMARY KEY (space, session_hash)
);

-- What views take in place of an event's own session and body. A row is never committed: the transaction
-- that applies a batch adds it, and deletes it again.
CREATE TABLE state.amendments (position bigint NOT NULL, session text, body bytea NOT NULL);
CREATE INDEX amendments_by_position ON state.amendments (position);

CREATE OR REPLACE VIEW log.recorded AS
SELECT position, key, space, actor,
       CASE WHEN amended.body IS NULL THEN events.session ELSE amended.session END AS session,
       happened_at AS at, least(happened_at, recorded_at) AS dated, coalesce(amended.body, events.body) AS body
FROM log.events LEFT JOIN state.amendments amended USING (position)
WHERE kind <> 'erased';
