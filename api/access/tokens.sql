-- name: create
INSERT INTO state.tokens (hash, name, role, spaces) VALUES ($1, $2, $3, $4);

-- name: list
SELECT name, role, spaces, created_at, revoked_at FROM state.tokens ORDER BY name, created_at;

-- name: revoke
UPDATE state.tokens SET revoked_at = now() WHERE name = $1 AND revoked_at IS NULL RETURNING name;

-- name: revision
-- Changes whenever a token is made or revoked.
SELECT count(*) AS made, count(revoked_at), max(created_at) FROM state.tokens;

-- name: valid
SELECT hash, name, role, spaces FROM state.tokens WHERE revoked_at IS NULL;
