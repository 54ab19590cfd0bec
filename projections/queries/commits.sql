-- name: list
-- '~' sorts after every digit of a hash, so the range holds the hashes that begin with a short one.
SELECT page.*, (
    SELECT short.session FROM visible.commits short
    WHERE short.partial AND NOT page.partial
      AND short.hash = ANY (array(SELECT left(page.hash, generate_series(7, least(length(page.hash), 16)))) || page.hash)
    ORDER BY short.position
    LIMIT 1
) AS reporting_session
FROM (
    SELECT hash, partial, position, at, session, body
    FROM visible.commits c
    WHERE at >= :since AND (at, position) < (:before, :before_position)
      AND (:branch::text IS NULL OR branch = :branch)
      AND (:file::bigint[] IS NULL OR links @> :file)
      AND (:owners::bigint[] IS NULL OR links && :owners OR (NOT partial AND hash = ANY (array(
          SELECT whole.hash FROM visible.commits short, LATERAL (
              SELECT hash FROM visible.commits w
              WHERE NOT w.partial AND w.hash >= short.hash AND w.hash < short.hash || '~'
              LIMIT 1
          ) whole
          WHERE short.partial AND short.links && :owners
      ))))
      AND (NOT partial OR (
          SELECT true FROM visible.commits w
          WHERE NOT w.partial AND w.hash >= c.hash AND w.hash < c.hash || '~'
          LIMIT 1
      ) IS NULL)
    ORDER BY at DESC, position DESC
    LIMIT :limit
) page
ORDER BY at DESC, position DESC;
