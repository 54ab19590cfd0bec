-- name: start_sizes
SELECT c.hash, max(octet_length(body)) AS size
FROM visible.checkpoints c
JOIN unnest(:files::bigint[], :hashes::text[]) AS wanted (file, hash) USING (file, hash)
GROUP BY c.hash;

-- name: starts
SELECT DISTINCT ON (c.hash) c.hash, actor, body
FROM visible.checkpoints c
JOIN unnest(:files::bigint[], :hashes::text[]) AS wanted (file, hash) USING (file, hash)
ORDER BY c.hash, actor <> :reader;

-- name: added_near
SELECT id, position, at, until, actor, session, coalesce(outline, body)
FROM unnest((
    SELECT range_agg(tstzrange(moment - :span::interval, moment + :span))
    FROM unnest(:times::timestamptz[]) AS moment
)) AS period,
LATERAL (
    SELECT * FROM visible.changes c WHERE at BETWEEN lower(period) AND upper(period) AND change_type = 'added'
    OFFSET 0  -- or the planner reads every edit once, to join them
) near;
