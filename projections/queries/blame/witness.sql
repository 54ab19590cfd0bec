-- name: commits
/* keep plan */
SELECT hash, at, body FROM visible.commits c WHERE NOT partial AND hash = ANY (:hashes);

-- name: edits
/* keep plan */
SELECT id FROM visible.changes c WHERE file = ANY (:files) AND session = ANY (:sessions);
