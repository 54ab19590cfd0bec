-- name: checkouts
-- `refused` is set where a person has said that the folder is no copy of that repository.
/* keep plan */
SELECT path, repository_id, is_root, name,
       EXISTS (SELECT FROM visible.verdicts v WHERE v.folder = w.folder AND v.repository_id = w.repository_id AND NOT linked) AS refused
FROM visible.worktrees w
WHERE folder = ANY (:folders);

-- name: sharing_ids
/* keep plan */
SELECT DISTINCT path FROM visible.worktrees w WHERE repository_id = ANY (:ids);

-- name: names
-- A remote that only an agent named, perhaps an old one, also takes the names of the folders linked beside it.
/* keep plan */
SELECT w.repository_id, named.name, named.name_rank, max(named.dated)
FROM visible.worktrees w, LATERAL (
    SELECT name, name_rank, dated FROM visible.worktrees o
    WHERE o.folder = w.folder AND (o.repository_id = w.repository_id OR (o.is_root AND NOT w.is_root))
) named
WHERE w.repository_id = ANY (:ids)
GROUP BY 1, 2, 3;

-- name: session_homes
-- A window hides the groups, which count all time.
SELECT coalesce(folder, ''), coalesce(project, '') FROM visible.session_groups g
UNION
SELECT coalesce(folder, ''), coalesce(project, '') FROM visible.sessions s WHERE :horizon::timestamptz IS NOT NULL;
