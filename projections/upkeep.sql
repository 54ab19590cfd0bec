-- name: merge_pending_entries
-- Left to itself, an inverted index does this within whichever insert fills its list.
SELECT gin_clean_pending_list(class.oid)
FROM pg_class class JOIN pg_am method ON method.oid = relam
WHERE relnamespace = 'views'::regnamespace AND amname = 'gin';
