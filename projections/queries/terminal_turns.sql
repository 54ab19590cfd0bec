-- name: of_sessions
/* keep plan */
WITH host AS MATERIALIZED (
    SELECT session, terminal, started_at, greatest(active_at, ended_at) AS seen_at, until, place
    FROM unnest(:sessions::text[], :untils::timestamptz[]) WITH ORDINALITY AS asked (session, until, place)
    JOIN visible.sessions s USING (session)
)
SELECT place - 1, at, position, id::text, speaker, body
FROM host, unnest('{user,assistant}'::text[]) AS lacking, LATERAL (
    SELECT at, position, id, speaker, body,
           row_number() OVER (ORDER BY at, position) AS number, count(*) OVER () AS total
    FROM visible.logs l
    WHERE l.terminal = host.terminal AND l.session IS NULL AND speaker = lacking
      AND at BETWEEN host.started_at AND seen_at AND dated <= until
      AND (SELECT true FROM visible.logs own WHERE own.session = host.session AND own.speaker = lacking LIMIT 1) IS NULL
      AND at <@ (
          SELECT range_agg(tstzrange(rival.started_at, greatest(rival.active_at, rival.ended_at), '[]'))
          FROM visible.sessions rival
          WHERE rival.terminal = host.terminal AND rival.session <> host.session
      ) IS NOT TRUE
) turn
WHERE :first::integer IS NULL OR number <= :first OR number > total - :last
ORDER BY at, position;
