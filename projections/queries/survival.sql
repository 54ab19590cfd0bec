-- name: under
SELECT path FROM visible.files f WHERE path ^@ ANY (:roots::text[]);
