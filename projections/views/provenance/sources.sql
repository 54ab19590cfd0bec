-- name: marked_files
-- A mark counts for less the more files have it, and for nothing if it is common.
SELECT (SELECT path FROM visible.files f WHERE f.file = hit.file)
FROM (
    SELECT unnest(found.files) AS file, weight / sqrt(cardinality(found.files)) AS weight
    FROM (
        SELECT weight, array(
            SELECT file FROM visible.line_marks m WHERE m.mark = wanted AND file <> ALL (:known) LIMIT :common
        ) AS files
        FROM unnest(:marks::bigint[], :weights::integer[]) AS asked (wanted, weight)
        OFFSET 0
    ) found
    WHERE cardinality(found.files) BETWEEN 1 AND :common - 1
) hit
GROUP BY file
HAVING sum(weight) >= :enough::integer
ORDER BY sum(weight) DESC, file
LIMIT 100;

-- name: held_elsewhere
SELECT wanted
FROM unnest(:marks::bigint[]) wanted,
LATERAL (SELECT FROM visible.line_marks m WHERE m.mark = wanted AND file <> ALL (:known) LIMIT 1) found;
