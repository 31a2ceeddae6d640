// One request and its controls. Text from a request is only ever set as text.

import { get, now, parseJson, respond } from "./client.js";

const SOON = 10 * 60 * 1000;
const ENDINGS = {
  already_answered: "Someone else answered first.",
  expired: "Time ran out.",
  not_waiting: "This request was withdrawn.",
  unknown_run: "This request was withdrawn.",
};
// What has been typed, kept across pages and filters.
const drafts = new Map();

function written(text, hint) {
  if (!text.trim()) throw new Error(hint);
  return text;
}

function json(text) {
  try {
    return parseJson(written(text));
  } catch {
    throw new Error("That is not valid JSON. Text needs double quotes.");
  }
}

// Each button has a label, what it says once it has worked, and the answer that it makes.
const APPROVE = ["Approve", "Approved.", (text) => ({ approved: true, text: text || null })];
const FORMS = {
  Boolean: { buttons: [APPROVE, ["Reject", "Rejected.", () => ({ approved: false })]] },
  Text: {
    field: "Your answer",
    buttons: [["Send", "Sent.", (text) => ({ text: written(text, "Write an answer first.") })]],
  },
  PlanReview: {
    field: "What should change?",
    buttons: [
      APPROVE,
      ["Request changes", "Changes requested.",
        (text) => ({ approved: false, text: written(text, "Say what should change.") })],
    ],
  },
  Json: { field: "Your answer as JSON", buttons: [["Send", "Sent.", (text) => ({ data: json(text) })]] },
};

function span(milliseconds) {
  const seconds = Math.max(Math.floor(milliseconds / 1000), 0);
  const [days, hours, minutes] = [seconds / 86400, seconds / 3600, seconds / 60].map(Math.floor);
  if (days >= 2) return `${days.toLocaleString()} days`;
  if (hours) return `${hours} h ${minutes % 60} min`;
  return minutes ? `${minutes} min` : `${seconds} s`;
}

function element(tag, text) {
  return Object.assign(document.createElement(tag), { textContent: text });
}

function payloadRows({ payload, prompt }) {
  if (payload === null) return [];
  const isRecord = typeof payload === "object" && !Array.isArray(payload) && !JSON.isRawJSON?.(payload);
  return Object.entries(isRecord ? payload : { payload }).filter(([, value]) => !prompt || value !== prompt).flatMap(([name, value]) => [
    element("dt", name),
    element("dd", typeof value === "string" ? value : JSON.stringify(value, null, 2)),
  ]);
}

// The same question keeps its card when a later run publishes it again.
export const keyOf = (r) => JSON.stringify([r.sessionId, r.requestId, r.form, r.prompt, r.payload]);

export class Card {
  isSettled = false;
  #isSending = false;

  constructor(request, canAnswer, onSettled) {
    Object.assign(this, { request, onSettled, key: keyOf(request) });
    this.node = document.querySelector("#card").content.firstElementChild.cloneNode(true);
    const prompt = request.prompt ?? request.requestId;
    this.node.ariaLabel = prompt.slice(0, 100);
    this.#part(".workflow").textContent = request.workflowName;
    this.#part(".ids").textContent = this.#part(".ids").title = `${request.sessionId} · ${request.requestId}`;
    const [, heading, body] = prompt.match(/^(?:(.{0,200})(?:\r?\n|$))?([^]*)/);
    this.#part(".prompt h2").textContent = heading ?? "";
    this.#part(".prompt p").textContent = body;
    this.#part(".payload").append(...payloadRows(request));
    this.#part(".schema").hidden = !request.responseSchema;
    this.#part(".schema pre").textContent = JSON.stringify(request.responseSchema, null, 2);
    this.#addControls(canAnswer && !request.answered ? FORMS[request.form] : { buttons: [] });
    if (request.answered) this.#settle("Answered.", "done");
    this.tick();
  }

  #part(selector) {
    return this.node.querySelector(selector);
  }

  #addControls({ field, buttons }) {
    const input = this.#part("textarea");
    Object.assign(input, { hidden: !field, placeholder: field ?? "", ariaLabel: field });
    input.value = drafts.get(this.key) ?? "";
    input.classList.toggle("code", this.request.form === "Json");
    input.spellcheck = this.request.form !== "Json";
    input.oninput = () => drafts.set(this.key, input.value);
    const controls = buttons.map(([label, done, answerFrom]) =>
      Object.assign(element("button", label), { onclick: () => this.#send(answerFrom, done) }));
    controls[0]?.classList.add("primary");
    this.#part(".actions").append(...controls);
    input.onkeydown = (event) => {
      if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) controls.at(-1).click();
    };
  }

  async #send(answerFrom, done) {
    if (this.#isSending) return;
    this.#isSending = true;
    try {
      const answer = answerFrom(this.#part("textarea").value);
      this.#say("Sending…");
      await respond(this.request, answer);
      drafts.delete(this.key);
      this.#settle(done, "done");
    } catch (error) {
      if (ENDINGS[error.code]) this.#settle(ENDINGS[error.code], "bad");
      else if (error instanceof TypeError || error.status >= 500) {
        this.#say("The server did not confirm. It is safe to send the same answer again.", "bad");
      } else this.#say(error.message, "bad");
    } finally {
      this.#isSending = false;
    }
  }

  #say(message, tone = "") {
    Object.assign(this.#part(".status"), { textContent: message, className: `status ${tone}` });
  }

  // The card keeps its size and what was typed in it.
  #settle(message, tone) {
    this.isSettled = true;
    this.#say(message, tone);
    if (document.activeElement.matches("button") && this.node.contains(document.activeElement)) {
      this.node.focus({ preventScroll: true });
    }
    this.node.classList.add("settled");
    this.#part("textarea").readOnly = true;
    for (const button of this.node.querySelectorAll("button")) button.disabled = true;
    this.tick();
    this.onSettled();
  }

  #endElsewhere(code) {
    if (!this.isSettled && !this.#isSending) this.#settle(ENDINGS[code], "bad");
  }

  #timeLeft() {
    return this.request.expiresAt ? Date.parse(this.request.expiresAt) - now() : Infinity;
  }

  tick() {
    const left = this.isSettled ? Infinity : this.#timeLeft();
    this.#part(".age").textContent = `asked ${span(now() - Date.parse(this.request.requestedAt))} ago`;
    this.#part(".deadline").textContent = left === Infinity ? "" : `${span(left)} left`;
    this.#part(".deadline").classList.toggle("soon", left < SOON);
    if (left <= 0) this.#endElsewhere("expired");
  }

  update(request) {
    this.request = request;
    if (request.answered) this.#endElsewhere("already_answered");
  }

  // For a request that has left the page: its run tells why, and it may only have moved.
  async findOut() {
    if (this.isSettled) return;
    const siblings = await get(`workflows/runs/${this.request.runId}/requests`).catch((error) => {
      if (error.status !== 404) throw error;
    });
    const own = siblings?.body.find((request) => keyOf(request) === this.key);
    if (own) this.update(own);
    else this.#endElsewhere(this.#timeLeft() < 3000 ? "expired" : "not_waiting");
  }
}
