-- name: tokens
SELECT hash, name, role, spaces, created_at, revoked_at FROM state.tokens ORDER BY created_at;

-- name: tiers
SELECT space, tier FROM state.tiers ORDER BY space;

-- name: closed
SELECT space, session_hash, marker, until FROM log.closed ORDER BY space, session_hash, marker;

-- name: hold_writers
SELECT pg_advisory_xact_lock($1, 0);

-- name: token
INSERT INTO state.tokens (hash, name, role, spaces, created_at, revoked_at) VALUES ($1, $2, $3, $4, $5, $6)
ON CONFLICT (hash) DO NOTHING;

-- name: tier
-- Where two spaces become one, the narrower tier holds.
INSERT INTO state.tiers (space, tier) VALUES ($1, $2)
ON CONFLICT (space) DO UPDATE SET tier = excluded.tier WHERE excluded.tier = 'free';

-- name: close
INSERT INTO log.closed (space, session_hash, marker, until) VALUES ($1, $2, $3, $4)
ON CONFLICT (space, session_hash, marker) DO UPDATE SET until = greatest(closed.until, excluded.until);
