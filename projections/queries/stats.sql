-- name: days
SELECT DISTINCT dated FROM visible.totals t WHERE together AND minutes = 1440 AND dated >= :since AND dated < :until;

-- name: reporting_sessions
-- A retention window hides the row of the day in which it begins.
SELECT session FROM visible.totals r
WHERE reported AND NOT together AND minutes = CASE WHEN :horizon::timestamptz IS NULL THEN 1440 ELSE 1 END

-- name: any_overruled
-- Usage that does not count, because its session's client has sent reports.
SELECT FROM visible.totals t
WHERE EXISTS (@reporting_sessions) AND session IN (@reporting_sessions)
  AND NOT together AND minutes = 1440 AND NOT reported AND (tokens, cost) <> (0, 0)
LIMIT 1;

-- name: pieces
unnest(:keys::text[], :spans::smallint[], :starts::timestamptz[], :ends::timestamptz[]) AS piece (key, span, start, until)

-- name: stats
-- One row for each key, and one with a null key for them all.
WITH sums AS (
    SELECT key, session, session_key, actor, model, reported, sum(prompts) AS prompts, sum(tokens)::bigint AS tokens,
           sum(unpriced_tokens)::bigint AS unpriced_tokens, sum(cost) AS cost,
           sum(lines_added)::bigint AS lines_added, sum(lines_removed)::bigint AS lines_removed
    FROM @pieces,
    LATERAL (
        SELECT * FROM visible.totals t
        WHERE together = (:together AND span > 1) AND minutes = span AND dated >= start AND dated < until
        ORDER BY dated
    ) own
    GROUP BY key, session, session_key, actor, model, reported
), named AS (
    SELECT key, session_key, prompts, tokens, unpriced_tokens, cost, lines_added, lines_removed,
           coalesce(s.author, s.actor, sums.actor COLLATE "default") AS person,
           coalesce(nullif(sums.model, '') COLLATE "default", s.model, 'unknown') AS model,
           coalesce(nullif(sums.model, ''), 'unknown') AS priced_as,
           coalesce(home.name, 'unknown') AS project,
           coalesce(s.ai_tool, 'unknown') AS agent,
           -- Where a client reports a session's usage, its reports alone count.
           reported OR sums.session NOT IN (@reporting_sessions) AS counts
    FROM sums LEFT JOIN visible.sessions s ON s.session = sums.session AND NOT :together
    LEFT JOIN unnest(:folders::text[], :projects::text[], :names::text[]) AS home (folder, project, name)
        ON (home.folder, home.project) = (coalesce(s.folder, ''), coalesce(s.project, ''))
)
SELECT CASE :by::text
           WHEN 'person' THEN person WHEN 'model' THEN model WHEN 'project' THEN project WHEN 'agent' THEN agent ELSE key
       END COLLATE "C" AS key,
       count(DISTINCT session_key) FILTER (WHERE session_key <> hashtextextended('', 0)) AS sessions,
       coalesce(sum(prompts), 0)::bigint AS prompts,
       coalesce(sum(tokens) FILTER (WHERE counts), 0)::bigint AS tokens,
       coalesce(sum(cost) FILTER (WHERE counts), 0)::float8 AS cost,
       coalesce(sum(lines_added), 0)::bigint AS lines_added,
       coalesce(sum(lines_removed), 0)::bigint AS lines_removed,
       coalesce(sum(unpriced_tokens) FILTER (WHERE counts), 0)::bigint AS unpriced_tokens,
       coalesce(array_agg(DISTINCT priced_as) FILTER (WHERE counts AND unpriced_tokens > 0), '{}') AS unpriced_models
FROM named
WHERE (:person::text IS NULL OR person = :person)
  AND (:model::text IS NULL OR model = :model)
  AND (:project::text IS NULL OR lower(project) = lower(:project))
  AND (:agent::text IS NULL OR agent = :agent)
GROUP BY ROLLUP (1);

-- name: session_counts
-- For each key, and under a null key for them all.
WITH seen AS MATERIALIZED (
    SELECT DISTINCT key, session_key
    FROM @pieces,
    LATERAL (
        SELECT session_key FROM visible.totals t
        WHERE NOT together AND minutes = span AND dated > start - make_interval(mins => span) AND dated < until
          AND coalesce(last_at, dated) >= start AND coalesce(first_at, dated) < until AND session <> ''
        ORDER BY dated
    ) own
)
SELECT key, count(*) FROM seen GROUP BY key
UNION ALL
SELECT NULL, count(*) FROM (SELECT DISTINCT session_key FROM seen) sessions;
