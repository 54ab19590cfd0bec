-- name: columns
c.id, c.session, c.number, c.created_at, c.dated, c.completed_at, c.deleted,
CASE WHEN c.parent IS NOT NULL THEN (
    WITH RECURSIVE above AS (
        SELECT id, parent, deleted FROM visible.chronicles p WHERE p.id = c.parent
        UNION ALL
        SELECT next.* FROM above, LATERAL (
            SELECT id, parent, deleted FROM visible.chronicles p WHERE p.id = above.parent LIMIT 1
        ) next
        WHERE above.deleted
    )
    SELECT id FROM above WHERE NOT deleted
) END,
array(SELECT field FROM visible.chronicle_fields f WHERE chronicle = c.id ORDER BY field, by_person),
array(SELECT value FROM visible.chronicle_fields f WHERE chronicle = c.id ORDER BY field, by_person),
array(SELECT actor FROM visible.chronicle_fields f WHERE chronicle = c.id ORDER BY field, by_person)

-- name: page
SELECT @columns
FROM (
    SELECT c.* FROM visible.chronicles c JOIN visible.sessions s USING (session)
    WHERE NOT deleted
      AND (:complete::boolean IS NULL OR (completed_at IS NOT NULL) = :complete)
      AND (:model::text IS NULL OR model = :model)
      AND (:folders::text[] IS NULL OR (coalesce(folder, ''), coalesce(project, '')) IN (
          SELECT * FROM unnest(:folders::text[], :projects::text[])
      ))
      AND (:remotes::text[] IS NULL OR coalesce(repo, remote) = ANY (:remotes))
      AND (:session::text IS NULL OR session = :session)
      AND (:id_prefix::text IS NULL OR (id >= :id_prefix AND id < :id_prefix || '~'))
      AND (:tags::text[] IS NULL OR id IN (SELECT chronicle FROM visible.chronicle_fields f WHERE tags @> :tags))
    ORDER BY created_at DESC, id DESC
    LIMIT :limit OFFSET :offset
) c
ORDER BY created_at DESC, id DESC;

-- name: by_id
/* keep plan */
SELECT @columns
FROM unnest(:ids::text[]) WITH ORDINALITY AS wanted (id, place),
LATERAL (SELECT * FROM visible.chronicles c WHERE c.id = wanted.id AND NOT deleted LIMIT 1) c
WHERE (SELECT true FROM visible.sessions s WHERE s.session = c.session)
ORDER BY place;

-- name: starting_with
SELECT id FROM visible.chronicles c
WHERE id BETWEEN lower(:start) AND lower(:start) || '~' AND NOT deleted
ORDER BY id
LIMIT 10;

-- name: of_sessions
/* keep plan */
SELECT @columns FROM visible.chronicles c WHERE session = ANY (:sessions) ORDER BY number DESC, created_at DESC, id;

-- name: chain
/* keep plan */
WITH RECURSIVE chain AS (
    SELECT id, parent, deleted, 0 AS height FROM visible.chronicles c WHERE id = :id
    UNION ALL
    SELECT next.*, height + 1 FROM chain, LATERAL (
        SELECT id, parent, deleted FROM visible.chronicles c WHERE c.id = chain.parent LIMIT 1
    ) next
)
SELECT id FROM chain WHERE NOT deleted ORDER BY height DESC;

-- name: remotes
SELECT DISTINCT coalesce(repo, remote) FROM visible.sessions s WHERE coalesce(repo, remote) IS NOT NULL;

-- name: continuing
-- A deleted chronicle gives way to those that were reforged from it.
/* keep plan */
WITH RECURSIVE below AS (
    SELECT id, session, created_at, true AS is_passed FROM visible.chronicles c WHERE session = :session
    UNION
    SELECT c.id, c.session, c.created_at, c.deleted
    FROM below, LATERAL (SELECT * FROM visible.chronicles c WHERE c.parent = below.id ORDER BY id) c
    WHERE is_passed
)
SELECT session FROM below WHERE NOT is_passed GROUP BY session ORDER BY min(created_at);
