-- name: unpurged
SELECT EXISTS (SELECT FROM state.erasures);

-- name: purged
DELETE FROM state.erasures;
