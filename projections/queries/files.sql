-- name: ending_in
/* keep plan */
SELECT file, path
FROM visible.files f
WHERE name = ANY (:names)
  AND reverse('/' || path) ^@ ANY (array(SELECT reverse('/' || unnest(:ends::text[]))));
