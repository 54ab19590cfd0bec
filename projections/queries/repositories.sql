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
-- A remote that only an agent named, perhaps an old one, is of the repository that its folder was linked to.
-- So each id leads to the linked ones beside it, and these to every name in their folders.
/* keep plan */
WITH linked AS (
    SELECT DISTINCT w.repository_id AS asked, beside.repository_id
    FROM visible.worktrees w, LATERAL (
        SELECT repository_id FROM visible.worktrees o
        WHERE o.folder = w.folder AND (o.repository_id = w.repository_id OR (o.is_root AND NOT w.is_root))
    ) beside
    WHERE w.repository_id = ANY (:ids)
)
SELECT asked, named.name, named.name_rank, named.is_root, max(named.dated)
FROM linked, LATERAL (
    SELECT o.name, o.name_rank, o.is_root, o.dated
    FROM visible.worktrees w JOIN visible.worktrees o USING (folder)
    WHERE w.repository_id = linked.repository_id
        AND (o.repository_id = w.repository_id OR (w.is_root AND NOT o.is_root))
) named
GROUP BY 1, 2, 3, 4;

-- name: session_homes
-- A window hides the groups, which count all time.
SELECT coalesce(folder, ''), coalesce(project, '') FROM visible.session_groups g
UNION
SELECT coalesce(folder, ''), coalesce(project, '') FROM visible.sessions s WHERE :horizon::timestamptz IS NOT NULL;
