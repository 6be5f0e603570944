// Written by `rookery setup`, which replaces any edit.
import { spawn } from "node:child_process";
import process from "node:process";

const LAUNCHER = "@LAUNCHER@";
const SKILLS = "@SKILLS@";
const HOOK_PATIENCE_MS = 2000;
const TOOL_PATIENCE_MS = 660_000;

/**
 * Runs the hook on one event. Never rejects: no fault of Rookery's may reach opencode.
 * @param {object} event
 * @returns {Promise<unknown>}
 */
const runHook = (event) =>
  new Promise((resolve) => {
    const hook = spawn(LAUNCHER, ["hook", "--agent", "opencode"], {
      stdio: ["pipe", "ignore", "ignore"],
      timeout: HOOK_PATIENCE_MS,
      killSignal: "SIGKILL",
    });
    hook.on("error", resolve).on("exit", resolve);
    hook.stdin.on("error", resolve).end(JSON.stringify(event));
  }).catch(() => {});

/** @type {import("@opencode-ai/plugin").Plugin} */
export const Rookery = async ({ directory }) => {
  /** @type {Map<string, string>} Each subagent's session, to the one at the top. */
  const roots = new Map();
  const rootOf = (/** @type {string} */ session) => roots.get(session) ?? session;
  /** @type {Set<string>} */
  const open = new Set();
  /** @type {Promise<unknown>} opencode does not wait for its events, so they queue here. */
  let queue = Promise.resolve();

  /**
   * Sends an event in Claude Code's shape, in which a subagent speaks for its root session.
   * @param {string} name
   * @param {string} session
   * @param {object} [details]
   */
  const report = async (name, session, details) => {
    const root = rootOf(session);
    // A resumed session has no event of its own.
    if (!open.has(root)) {
      open.add(root);
      if (name !== "SessionStart") report("SessionStart", root, { source: "resume" });
    }
    const event = {
      hook_event_name: name,
      session_id: root,
      agent_id: root === session ? undefined : session,
      cwd: directory,
      pid: process.pid,
      ...details,
    };
    queue = queue.then(() => runHook(event));
    await queue;
  };

  /** @param {string} session */
  const end = async (session) => {
    if (!open.has(session)) return;
    const reported = report("SessionEnd", session);
    open.delete(session);
    await reported;
  };

  return {
    config: async (config) => {
      const command = [LAUNCHER, "mcp", "--agent", "opencode"];
      config.mcp ??= {};
      config.mcp.rookery ??= { type: "local", command, timeout: TOOL_PATIENCE_MS };
      const settings = /** @type {{ skills?: { paths?: string[] } }} */ (config);
      settings.skills ??= {};
      settings.skills.paths = [...(settings.skills.paths ?? []), SKILLS];
    },
    event: async ({ event }) => {
      if (event.type === "session.created") {
        const { id, parentID } = event.properties.info;
        if (parentID) roots.set(id, rootOf(parentID));
        await report(parentID ? "SubagentStart" : "SessionStart", id, { source: "startup" });
      } else if (event.type === "session.idle") {
        const { sessionID } = event.properties;
        await report(roots.has(sessionID) ? "SubagentStop" : "Stop", sessionID);
      } else if (event.type === "session.compacted") {
        await report("PostCompact", event.properties.sessionID);
      } else if (event.type === "session.deleted") {
        await end(event.properties.info.id);
      } else if (event.type === "message.part.updated") {
        const { part } = event.properties;
        if (part.type === "tool" && part.state.status === "error") {
          await report("PostToolUseFailure", part.sessionID, { tool_name: part.tool });
        }
      }
    },
    "chat.message": async ({ sessionID }) => {
      if (!roots.has(sessionID)) await report("UserPromptSubmit", sessionID);
    },
    "tool.execute.before": async ({ tool, sessionID }, output) => {
      if (tool.startsWith("rookery_") && output.args) {
        const lineage = new Set([rootOf(sessionID), sessionID]);
        output.args.caller = ["opencode", ...lineage].join(":");
      }
      await report("PreToolUse", sessionID, { tool_name: tool });
    },
    "tool.execute.after": ({ tool, sessionID }) =>
      report("PostToolUse", sessionID, { tool_name: tool }),
    "experimental.session.compacting": ({ sessionID }) => report("PreCompact", sessionID),
    "shell.env": async ({ sessionID }, output) => {
      if (!sessionID) return;
      const lineage = new Set([rootOf(sessionID), sessionID]);
      output.env.ROOKERY_OPENCODE_SESSION = [...lineage].join(":");
    },
    dispose: async () => {
      await Promise.all([...open].map(end));
    },
  };
};
