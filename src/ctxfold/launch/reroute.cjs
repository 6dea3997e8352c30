// Inside a JavaScript client, this sends model requests to the proxy, whatever their provider or login.
// The client still sees its provider's URL, so it turns no feature off, and saves no address of ours.

const proxy = process.env.CTXFOLD_PROXY;
const modelPath = /\/(chat\/completions|responses(\/compact)?|messages(\/count_tokens)?)$|:(streamG|g)enerateContent$/;
const modelBody = /"(model|contents)"\s*:/;

function rerouted(fetch) {
  return (input, init) => {
    const address = input.url || String(input);
    const isPost = (init?.method || input.method)?.toUpperCase() === "POST";
    const isOther = typeof init?.body === "string" && !modelBody.test(init.body); // an MCP server's /messages, say
    if (!isPost || isOther || !modelPath.test(address.split("?")[0]) || address.startsWith(proxy)) {
      return fetch(input, init);
    }
    const url = new URL(address);
    const target = `${proxy}/${encodeURIComponent(url.origin)}${url.pathname}${url.search}`;
    return fetch(input.url ? new Request(target, input) : target, init);
  };
}

// A history that goes over a WebSocket cannot be folded. Clients then fall back to HTTP.
function refusingModels(WebSocket) {
  return new Proxy(WebSocket, {
    construct(Original, [url, ...rest], Derived) {
      if (modelPath.test(String(url).split("?")[0])) throw new Error("ctxfold takes model requests over HTTP.");
      return Reflect.construct(Original, [url, ...rest], Derived);
    },
  });
}

function reroute() {
  if (!proxy || globalThis.ctxfoldRerouted) return;
  globalThis.ctxfoldRerouted = rerouted;
  globalThis.fetch = Object.assign(rerouted(fetch), fetch);
  if (globalThis.WebSocket) globalThis.WebSocket = refusingModels(WebSocket);
}

// Qwen Code gives its SDKs a bundled fetch, which can be reached only as that module loads.
function rerouteBundledFetch() {
  const choice = /(fetchOptions: ?\{ ?dispatcher[^{}]*\}, ?fetch: ?)([\w$]+)/g; // minified or not
  require("module").registerHooks?.({
    load(url, context, next) {
      const loaded = next(url, context);
      if (!loaded.source?.includes?.("fetchOptions")) return loaded;
      return { ...loaded, source: String(loaded.source).replace(choice, "$1globalThis.ctxfoldRerouted($2)") };
    },
  });
}

module.exports = { reroute };

// NODE_OPTIONS also loads this into each program that the agent runs, and those are left alone.
const script = process.argv[1] || "";
const client = /[\\/](?:@google[\\/](gemini)-cli[\\/]|@qwen-code[\\/](qwen)-code[\\/]|(gemini|qwen)$)/.exec(script);
if (client && proxy) {
  reroute();
  if (client.includes("qwen")) rerouteBundledFetch();
}
