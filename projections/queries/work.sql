-- name: stretches
unnest(:sessions::text[], :untils::timestamptz[]) WITH ORDINALITY AS stretch (session, until, number)

-- name: files
/* keep plan */
SELECT number - 1, (SELECT path FROM visible.files f WHERE f.file = edits.file),
       added, removed, first_at, last_at, last_position,
       lower(types[1]) = ANY (:creating), lower(types[cardinality(types)]) = ANY (:deleting), may_be_new
FROM @stretches, LATERAL (
    SELECT file, sum(lines_added) AS added, sum(lines_removed) AS removed, array_agg(change_type) AS types,
           min(at) AS first_at, max(at) AS last_at, max(position) AS last_position,
           (array_agg(patched_from IS NULL AND lines_removed = 0))[1] AS may_be_new
    FROM (
        SELECT file, lines_added, lines_removed, change_type, patched_from, at, position FROM visible.changes c
        WHERE c.session = stretch.session AND dated <= stretch.until AND NOT is_bystander
        ORDER BY file, at, position
    ) ordered
    GROUP BY file
) edits;

-- name: removing_commands
-- Those of imported sessions that may have run `rm`.
/* keep plan */
SELECT number - 1, found.*
FROM @stretches, LATERAL (
    SELECT at, body FROM visible.logs l
    WHERE l.session = stretch.session AND event_type = 'command' AND dated <= stretch.until
      AND position('rm '::bytea IN body) > 0
      AND (SELECT imported FROM visible.sessions s WHERE s.session = stretch.session)
    ORDER BY at, position
) found;

-- name: commits
-- A transcript knows less of a commit than the git hook, whose report stands in for it.
/* keep plan */
WITH linked AS MATERIALIZED (
    SELECT unnest(links) AS link, partial, hash, at, position, dated, body
    FROM visible.commits c
    WHERE links && :links::bigint[]
)
SELECT number - 1, at, position, coalesce((
    SELECT body FROM visible.commits whole
    WHERE linked.partial AND NOT whole.partial AND whole.hash >= linked.hash AND whole.hash < linked.hash || '~'
    LIMIT 1
), body)
FROM unnest(:links::bigint[], :untils::timestamptz[]) WITH ORDINALITY AS stretch (link, until, number)
JOIN linked USING (link)
WHERE dated <= until
ORDER BY partial DESC, at, position;

-- name: posted
/* keep plan */
SELECT number - 1, found.*
FROM @stretches, LATERAL (
    SELECT position, body FROM visible.marks m
    WHERE m.session = stretch.session AND type IN ('file', 'git') AND dated <= stretch.until
    ORDER BY t, position
) found;
