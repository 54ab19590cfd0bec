-- name: set
INSERT INTO state.tiers (space, tier) VALUES ($1, $2) ON CONFLICT (space) DO UPDATE SET tier = excluded.tier;
