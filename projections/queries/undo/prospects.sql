-- name: undone
/* keep plan */
SELECT change_id, actor FROM visible.undos u WHERE change_id = ANY (:ids) AND is_undone;
