-- name: spaces_by_actor
SELECT actor, array_agg(space ORDER BY space)
FROM (SELECT DISTINCT actor, space FROM log.events WHERE kind NOT IN ('erased', 'erasure')) pairs
GROUP BY actor
ORDER BY actor;
