-- name: fingerprint
SELECT format(
    'SELECT count(*), sum(hashtextextended(t::text COLLATE "C", 0)) FROM %I.%I t', $1::text, $2::text
);
