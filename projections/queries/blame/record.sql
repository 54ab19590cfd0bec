-- name: has_more_edits
/* keep plan */
SELECT FROM unnest(:files::bigint[]) wanted, LATERAL (SELECT FROM visible.changes c WHERE c.file = wanted OFFSET 0) own
OFFSET :most LIMIT 1;

-- name: other_holders
FROM visible.line_fingerprints m WHERE m.fingerprint = wanted AND file <> ALL (:known)

-- name: held_elsewhere
/* keep plan */
SELECT wanted FROM unnest(:fingerprints::bigint[]) wanted, LATERAL (SELECT @other_holders LIMIT 1) found;

-- name: holders
-- Leaves out a fingerprint whose first few holders have many names. One file's clones have one name.
/* keep plan */
SELECT wanted, array(SELECT ((SELECT path FROM visible.files f WHERE f.file = m.file), since) @other_holders LIMIT 50)
FROM (SELECT wanted FROM unnest(:fingerprints::bigint[]) wanted, LATERAL (SELECT @other_holders LIMIT 1) found OFFSET 0) held
WHERE 12 > (
    SELECT count(DISTINCT (SELECT name FROM visible.files f WHERE f.file = few.file))
    FROM (SELECT file @other_holders LIMIT 16) few
);
