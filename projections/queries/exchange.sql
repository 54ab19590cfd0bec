-- name: around
-- From the request to the prompt after the edit, in the session that asked and the one that edited.
SELECT position, at, id, session, terminal, session_name, ai_tool, event_type, speaker, body
FROM visible.logs l
WHERE (session = ANY (:sessions) OR (:terminal::text IS NOT NULL AND session IS NULL AND terminal = :terminal))
  AND (speaker IS NOT NULL OR event_type = ANY (:decisions))
  AND (agent_id IS NULL OR agent_id = :agent)
  AND at >= :since
  AND at < coalesce(
      (
          SELECT min(at) FROM visible.logs next
          WHERE speaker = 'user' AND next.session = ANY (:sessions) AND next.at > :edited_at
      ),
      :edited_at::timestamptz + interval '1 hour'
  )
ORDER BY at, position;
