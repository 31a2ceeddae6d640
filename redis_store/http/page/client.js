// Talking to the API. URLs are relative, so the page works under any prefix.

const TOKEN = `redis-store token ${location.pathname}`;
let clockOffset = 0;

export class Problem extends Error {
  constructor(status, { code, detail }) {
    super(detail);
    Object.assign(this, { status, code });
  }
}

// The server's time, so that a wrong clock here does not show a wrong deadline.
export const now = () => Date.now() + clockOffset;

export const hasToken = () => sessionStorage.getItem(TOKEN) !== null;

export function setToken(token) {
  sessionStorage.setItem(TOKEN, encodeURI(token.trim()));
}

async function send(path, { headers, ...options } = {}) {
  const credentials = hasToken() ? { Authorization: `Bearer ${sessionStorage.getItem(TOKEN)}` } : {};
  const response = await fetch(`api/${path}`, { ...options, headers: { ...credentials, ...headers } });
  const offset = Date.parse(response.headers.get("Date")) - Date.now();
  clockOffset = Math.abs(offset) > 3000 ? offset : 0;
  if (response.ok) return response;
  const body = await response.json().catch(() => ({ detail: response.statusText }));
  throw new Problem(response.status, body);
}

// Keeps the digits of an integer that a double would round.
const exact = (_, value, context) =>
  Number.isInteger(value) && !Number.isSafeInteger(value) && context ? JSON.rawJSON(context.source) : value;

export const parseJson = (text) => JSON.parse(text, exact);

export async function get(path, parameters = {}) {
  const response = await send(`${path}?${new URLSearchParams(parameters)}`);
  return { body: parseJson(await response.text()), headers: response.headers };
}

export function respond({ runId, requestId }, answer) {
  return send(`workflows/runs/${runId}/respond`, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ requestId, ...answer }),
  });
}

// Calls `onNews` on every event and heartbeat until the stream ends. EventSource cannot send a token.
export async function listen(onNews) {
  const reader = (await send("workflows/events")).body.getReader();
  while (!(await reader.read()).done) onNews();
}
