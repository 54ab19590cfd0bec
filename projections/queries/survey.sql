-- name: loose_files
SELECT path, first.at, loose_position
FROM visible.files f, LATERAL (SELECT at FROM visible.changes c WHERE c.file = f.file ORDER BY at LIMIT 1) first
WHERE loose_position > :after
ORDER BY path;

-- name: latest_edits
SELECT found.*
FROM unnest(:files::bigint[]) AS wanted (file), LATERAL (
    SELECT id, position, at, until, actor, session, body FROM visible.changes c
    WHERE c.file = wanted.file
    ORDER BY at DESC, position DESC
    LIMIT :latest
) found
ORDER BY at, position;

-- name: git_diffs
-- The commands that printed the line of a git diff that names its blobs.
SELECT session, at, body FROM visible.logs l
WHERE session = ANY (:sessions::text[]) AND event_type = 'command' AND position(E'\nindex '::bytea IN body) > 0;

-- name: count_within
SELECT (SELECT count(*) FROM visible.files f WHERE path ^@ (:folder || '/')),
       (SELECT count(*) FROM visible.sessions s WHERE replace(folder, '\', '/') || '/' ^@ (:folder || '/'));
