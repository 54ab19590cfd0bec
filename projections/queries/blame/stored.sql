-- name: replay
/* keep plan */
SELECT edits, position_sum, replay FROM visible.file_versions v
WHERE file = ANY (:files) AND inputs = :inputs AND rules = :rules AND edits <= :edits AND length(replay) > 0
LIMIT 1;

-- name: latest
-- `is_current` says that the edits up to its last are those that it rests on, and that no checkpoint adds to them.
/* keep plan */
SELECT latest, last_at, last_position,
       (edits, position_sum) = (
           SELECT count(*), sum(position)
           FROM unnest(:files::bigint[]) copy,
           LATERAL (SELECT at, position FROM visible.changes c WHERE c.file = copy OFFSET 0) own
           WHERE (at, position) <= (last_at, last_position)
       ) AND NOT coalesce(known.hashes && lacking, false) AS is_current,
       known.senders
FROM visible.file_versions v, LATERAL (
    SELECT array_agg(hash) AS hashes, array_agg(DISTINCT actor) AS senders FROM visible.checkpoints k
    WHERE k.file = ANY (:files) AND v.latest IS NOT NULL
) known
WHERE file = ANY (:files) AND inputs = :inputs AND rules = :rules AND latest IS NOT NULL
LIMIT 1;

-- name: ask
-- A hint need not wait for the disk, or for a synchronous replica.
SELECT pg_notify(:channel, :request), set_config('synchronous_commit', 'off', true);
