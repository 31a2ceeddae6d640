// The listing. A live update changes cards in place and appends new ones; it never moves any.
// Cards go only when the person turns the page, changes a filter or tidies up.

import { Card, keyOf } from "./card.js";
import { get, hasToken, listen, setToken } from "./client.js";

const PAGE_SIZE = 20;
const MOST_CARDS = 100;
const EMPTY = { Pending: "Nothing is waiting for you.", Answered: "No answered requests.", All: "No requests." };

const byId = (id) => document.getElementById(id);
const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
const filters = byId("filters").elements;
const cards = new Map();
const workflows = new Set();
let caller;
let view = { state: "Pending", workflowName: "", cursors: [] };
let nextCursor = null;
let isLoading = false;
let isStale = false;

function showConnection(text) {
  Object.assign(byId("connection"), { textContent: text, className: text === "Live" ? "live" : "" });
}

function showCounts({ pending, answered }) {
  for (const [name, count] of Object.entries({ pending, answered, all: pending + answered })) {
    byId(`count-${name}`).textContent = count.toLocaleString();
  }
  document.title = pending ? `(${pending}) Inbox` : "Inbox";
}

function showRequest(request) {
  if (!workflows.has(request.workflowName)) {
    workflows.add(request.workflowName);
    byId("workflows").append(new Option("", request.workflowName));
  }
  const key = keyOf(request);
  if (cards.has(key)) return cards.get(key).update(request);
  if (cards.size >= MOST_CARDS) return;
  const card = new Card(request, caller.canAnswer, () => (byId("refresh").disabled = false));
  cards.set(key, card);
  byId("cards").append(card.node);
}

async function load() {
  const shown = view;
  const { state, workflowName, cursors } = shown;
  const [page, counts] = await Promise.all([
    get("workflows/requests", { state, workflowName, take: PAGE_SIZE, after: cursors.at(-1) ?? "" }),
    get("workflows/counts", { workflowName }),
  ]);
  if (shown !== view) return;
  const total = Number(page.headers.get("X-Total-Count"));
  showCounts(counts.body);
  page.body.forEach(showRequest);
  nextCursor = cursors.length || total > PAGE_SIZE ? page.headers.get("X-Next-Cursor") : null;
  byId("next").disabled = !nextCursor;
  byId("position").textContent = `Page ${cursors.length + 1}`;
  const emptiness = workflowName ? `No requests here for the workflow “${workflowName}”.` : EMPTY[state];
  Object.assign(byId("empty"), { hidden: cards.size > 0, textContent: emptiness });
  const listed = new Set(page.body.map(keyOf));
  await Promise.all([...cards.values()].filter((card) => !listed.has(card.key)).map((card) => card.findOut()));
}

// However much news comes, one load runs at a time.
async function reload() {
  isStale = true;
  if (isLoading) return;
  isLoading = true;
  while (isStale) {
    isStale = false;
    const shown = view;
    try {
      await load();
      showConnection("Live");
    } catch (error) {
      if (error.status === 400) byId("position").textContent = error.message;
      else showConnection("Reconnecting…");
    }
    if (shown === view) await pause(200);
  }
  isLoading = false;
}

function show(changes) {
  view = { ...view, ...changes };
  cards.clear();
  byId("cards").replaceChildren();
  byId("refresh").disabled = byId("next").disabled = true;
  byId("previous").disabled = !view.cursors.length;
  reload();
}

function applyFilters(event) {
  event.preventDefault();
  const [state, workflowName] = [filters.state.value, filters.workflow.value.trim()];
  if (state !== view.state || workflowName !== view.workflowName) show({ state, workflowName, cursors: [] });
}

async function stayLive() {
  for (;;) {
    try {
      caller ??= (await get("me")).body;
      byId("caller").textContent = `${caller.tenantId} · ${caller.name}${caller.canAnswer ? "" : " (read only)"}`;
      byId("inbox").hidden = false;
      await listen(reload);
    } catch (error) {
      if (error.status === 401) break;
      showConnection("Reconnecting…");
    }
    await pause(1000);
  }
  showConnection("");
  if (hasToken()) byId("sign-in-hint").textContent = "That token was not accepted.";
  byId("inbox").hidden = true;
  byId("sign-in").hidden = false;
}

// The token travels in the fragment, which is never sent to a server or written to its log.
function takeTokenFromLink() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!token) return false;
  setToken(token);
  history.replaceState(null, "", location.pathname);
  return true;
}

byId("filters").onchange = byId("filters").onsubmit = filters.workflow.onsearch = applyFilters;
byId("refresh").onclick = () => show({});
byId("previous").onclick = () => show({ cursors: view.cursors.slice(0, -1) });
byId("next").onclick = () => show({ cursors: [...view.cursors, nextCursor] });
byId("sign-in").onsubmit = (event) => {
  event.preventDefault();
  setToken(byId("token").value);
  location.reload();
};
window.onhashchange = () => takeTokenFromLink() && location.reload();
setInterval(() => cards.forEach((card) => card.tick()), 1000);
takeTokenFromLink();
stayLive();
