// Written by `backstory install`, and removed by `backstory uninstall`.
import { spawn } from "node:child_process"

const HOOK = $hook
const SERVER = $server

export const Backstory = async ({ client, directory }) => {
  const parents = new Map()
  const sessions = new Set()
  let sending = Promise.resolve()

  async function rootOf(id) {
    if (!parents.has(id)) parents.set(id, (await client.session.get({ path: { id } })).data?.parentID)
    return parents.get(id) ? rootOf(parents.get(id)) : id
  }

  function run(payload) {
    return new Promise((done) => {
      const hook = spawn(HOOK, { shell: true, cwd: directory, stdio: ["pipe", "ignore", "ignore"] })
      hook.on("error", done).on("close", done)
      hook.stdin.on("error", done).end(JSON.stringify({ cwd: directory, ...payload }))
    })
  }

  // Events go one at a time and in order. Nothing that fails here reaches OpenCode.
  function send(hook_event_name, id, fields) {
    const report = async () => {
      const session_id = await rootOf(id)
      if (!sessions.has(session_id)) await run({ hook_event_name: "init", session_id })
      sessions.add(session_id)
      await run({ hook_event_name, session_id, agent_id: id === session_id ? undefined : id, ...fields })
    }
    return (sending = sending.then(report).catch(() => {}))
  }

  return {
    config: async (config) => {
      if (SERVER) config.mcp = { backstory: { type: "local", command: [SERVER, "mcp"] }, ...config.mcp }
    },
    "chat.message": ({ sessionID }, { message, parts }) =>
      send("chat.message", sessionID, { prompt_id: message.id, model: message.model?.modelID, parts }),
    "tool.execute.before": ({ tool, sessionID, callID }, { args }) =>
      send("tool.execute.before", sessionID, { tool, call_id: callID, args }),
    "tool.execute.after": ({ tool, sessionID, callID, args }, result) =>
      send("tool.execute.after", sessionID, { tool, call_id: callID, args, result }),
    event: async ({ event }) => {
      if (event.type === "session.idle") await send("session.idle", event.properties.sessionID)
    },
    dispose: async () => {
      for (const id of sessions) await send("dispose", id)
    },
  }
}
