// `reroute.cjs` as a plug-in for opencode, and as an extension for pi.

import rerouting from "./reroute.cjs";

export default async function ctxfold(client) {
  rerouting.reroute();
  delete process.env[process.env.CTXFOLD_UNSET]; // it was for the client's start, and not for the agent's commands
  client.on?.("before_provider_headers", (event, context) => {
    event.headers["x-ctxfold-session"] = context.sessionManager.getSessionId();
  });
  return {};
}
