-- name: checkouts
-- `refused` is set where a person has said that the folder is no copy of that repository.
/* keep plan */
SELECT path, mark, is_root, name,
       EXISTS (SELECT FROM visible.verdicts v WHERE v.folder = w.folder AND v.mark = w.mark AND NOT linked) AS refused
FROM visible.worktrees w
WHERE folder = ANY (:folders);

-- name: sharing_marks
/* keep plan */
SELECT DISTINCT path FROM visible.worktrees w WHERE mark = ANY (:marks);

-- name: names
/* keep plan */
SELECT mark, name, name_rank, max(dated) FROM visible.worktrees w WHERE mark = ANY (:marks) GROUP BY 1, 2, 3;

-- name: session_homes
SELECT DISTINCT coalesce(folder, ''), coalesce(project, '') FROM visible.sessions s;
