-- name: take_clone
DELETE FROM views.imported_clones
WHERE ctid = (SELECT ctid FROM views.imported_clones LIMIT 1 FOR UPDATE SKIP LOCKED)
  AND NOT EXISTS (SELECT FROM state.progress WHERE schema_name = 'views' AND position < (SELECT log.head()))
RETURNING space, root;

-- name: most_edited
SELECT path FROM visible.files f
WHERE path ^@ ANY (:roots::text[])
ORDER BY (SELECT count(*) FROM visible.changes c WHERE c.file = f.file) DESC
LIMIT 5000;

-- name: table
SELECT to_regclass('views.file_versions')::oid;

-- name: oldest
SELECT least(
    (SELECT min(dated) FROM visible.changes c WHERE file = ANY (:files)),
    (SELECT min(dated) FROM visible.checkpoints k WHERE file = ANY (:files))
);

-- name: store
-- `forget` replaces every table. If it has done so since the edits were read, they may hold erased text.
INSERT INTO views.file_versions (
    space, file, inputs, rules, edits, position_sum, last_at, last_position, dated, lacking, asked, latest, replay
)
SELECT :space, :file, :inputs, :rules, :edits, :position_sum, :last_at, :last_position, :dated, :lacking, :asked,
       :latest, :replay
WHERE to_regclass('views.file_versions')::oid = :table
ON CONFLICT (space, file, inputs) DO UPDATE
SET (rules, edits, position_sum, last_at, last_position, dated, lacking, asked, latest, replay) = (
    excluded.rules, excluded.edits, excluded.position_sum, excluded.last_at, excluded.last_position,
    excluded.dated, excluded.lacking, excluded.asked, excluded.latest, excluded.replay
);

-- name: drop_others
DELETE FROM views.file_versions WHERE space = :space AND file = ANY (:files) AND inputs <> ALL (:in_use);

-- name: requests
SELECT asked, count(*) FROM views.file_versions GROUP BY asked;
