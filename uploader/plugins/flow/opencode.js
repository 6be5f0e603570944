// Written by `rookery setup --flow`, which replaces any edit.
const LAUNCHER = "@LAUNCHER@";
const COMMANDS = JSON.parse("@COMMANDS@");
const REVIEWER = JSON.parse("@REVIEWER@");
const TOOL_PATIENCE_MS = 660_000;

/** @type {import("@opencode-ai/plugin").Plugin} */
export const RookeryFlow = async () => ({
  config: async (config) => {
    const command = [LAUNCHER, "mcp", "--agent", "opencode", "--tools", "flow"];
    config.mcp ??= {};
    config.mcp["rookery-flow"] ??= { type: "local", command, timeout: TOOL_PATIENCE_MS };
    config.command = { ...COMMANDS, ...config.command };
    config.agent ??= {};
    // The person may choose the reviewer's model, but not widen what it may do.
    config.agent["flow-reviewer"] = { ...config.agent["flow-reviewer"], ...REVIEWER };
  },
});
