-- name: tokens
SELECT hash, name, role, spaces, created_at, revoked_at FROM state.tokens ORDER BY created_at;

-- name: tiers
SELECT space, tier FROM state.tiers ORDER BY space;

-- name: closed
SELECT space, session_hash, marker, until FROM log.closed ORDER BY space, session_hash, marker;
