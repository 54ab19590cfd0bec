-- name: ending_in
/* keep plan */
SELECT DISTINCT file, path
FROM unnest(:names::bigint[], :ends::text[]) AS wanted (file_name, ending),
LATERAL (SELECT file, path FROM visible.files f WHERE name = file_name ORDER BY file) named
WHERE right('/' || path, length(ending) + 1) = '/' || ending;
