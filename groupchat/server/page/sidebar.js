// The list of threads, and for staff the queue.
import { explain, insist, pause, request, threadPath } from "./api.js";
import { $, button, drawList, element, inWords, onPress, setText, when } from "./dom.js";

const PAGE = 100;
const GAP = 10_000;
const GAP_FOR_STAFF = 2000;
const STATES = { awaiting_approval: "Needs approval", awaiting_staff: "With staff", running: "Working", failed: "Failed" };

export class Sidebar {
  #about;
  #conversation;
  #onDeleted;
  #threads = [];
  #queue = [];
  #pages = 1;
  #latest = 0;

  constructor(about, conversation, onDeleted) {
    this.#about = about;
    this.#conversation = conversation;
    this.#onDeleted = onDeleted;
    $("staff").hidden = $("everyone-label").hidden = !about.mayReview;
    $("everyone").onchange = () => this.refresh();
    onPress($("older"), async () => {
      const shown = this.#threads.length;
      this.#pages += 1;
      await this.refresh();
      $("thread-list").children[shown]?.querySelector("a").focus();
    });
    $("confirm-keep").onclick = () => $("confirm").close();
    this.#keepRefreshing();
  }

  async refresh() {
    const turn = ++this.#latest;
    try {
      const [threads, queue] = await Promise.all([this.#fetchThreads(), this.#about.mayReview ? this.#fetchQueue() : []]);
      if (turn !== this.#latest || $("sign-in").open) return;
      this.#threads = threads;
      this.#queue = queue;
      this.draw();
    } catch {} // the conversation's status says so, and the next round tries again
  }

  draw() {
    const { id: open, composer } = this.#conversation;
    const threads = this.#threads.map(({ id, title, status, updated, owner, isDeleted }) => {
      const isOwn = owner === this.#about.caller && !isDeleted;
      const marks = [id !== open && composer.draftOf(id) && "Draft", isDeleted ? "Deleted by its owner" : STATES[status], !isOwn && owner, when(updated)];
      return { key: id, id, title: title || "Untitled", line: marks.filter(Boolean).join(" · "), isOwn, isOpen: id === open };
    });
    drawList($("thread-list"), threads, (row) => element("li", {}, link(row), row.isOwn && this.#deleteButton(row)));
    $("older").hidden = threads.length < PAGE * this.#pages;

    const waiting = this.#queue.map(({ threadId, id, owner, since, reason, message, metadata }) => ({
      key: `${threadId} ${id}`,
      id: threadId,
      title: metadata ? (metadata.preview ?? `${inWords(metadata.tool)}: ${Object.values(metadata.values).join(", ")}`) : message,
      needsNothing: reason === "with_staff",
      line: [metadata?.mayHaveRun && "May have run", owner, when(since)].filter(Boolean).join(" · "),
      isOpen: threadId === open,
    }));
    drawList($("queue"), waiting, (row) => element("li", { className: row.needsNothing ? "quiet" : "" }, link(row)));
    const count = waiting.filter((row) => !row.needsNothing).length;
    $("queue-empty").hidden = waiting.length > 0;
    $("badge").hidden = !count;
    setText($("badge"), String(count));
    document.title = `${count ? `(${count}) ` : ""}${this.#about.title}`;
  }

  async #keepRefreshing() {
    for (; !$("sign-in").open; await pause(this.#about.mayReview && !document.hidden ? GAP_FOR_STAFF : GAP)) await this.refresh();
  }

  // A conversation that staff have taken over stays in sight, since its agents are silent until it is given back.
  async #fetchQueue() {
    const [waiting, held] = await Promise.all([request("approvals"), request("threads?all=1&held=1")]);
    const others = held.filter(({ id, isDeleted }) => !isDeleted && !waiting.some((one) => one.threadId === id));
    const asItem = ({ id, owner, updated }) => ({ threadId: id, owner, since: updated, reason: "with_staff", message: "With staff" });
    return [...waiting, ...others.map(asItem)];
  }

  async #fetchThreads() {
    const found = [];
    for (let page = 0; page < this.#pages && found.length === page * PAGE; page++) {
      const query = new URLSearchParams({ all: $("everyone").checked, after: found.at(-1)?.cursor ?? "" });
      found.push(...(await request(`threads?${query}`)));
    }
    return found;
  }

  #deleteButton({ id, title }) {
    const made = button("×", () => {
      setText($("confirm-text"), title);
      setText($("confirm-problem"), "");
      onPress($("confirm-delete"), () => this.#delete(id));
      $("confirm").showModal();
    });
    return Object.assign(made, { ariaLabel: `Delete: ${title}`, title: "Delete" });
  }

  async #delete(id) {
    try {
      await insist(threadPath(id), { method: "DELETE" });
    } catch (refusal) {
      const problem = explain(refusal, { 409: "It is still being answered. Stop that, and then delete it." });
      if (refusal.status !== 404) return setText($("confirm-problem"), problem);
    }
    const place = this.#threads.findIndex((one) => one.id === id);
    this.#threads = this.#threads.filter((one) => one.id !== id);
    this.#latest += 1; // an answer that is on its way still has it
    $("confirm").close();
    this.#onDeleted(id);
    this.draw();
    const links = $("thread-list").querySelectorAll("a");
    (links[Math.min(place, links.length - 1)] ?? $("new")).focus();
  }
}

function link({ id, title, line, isOpen }) {
  const parts = [element("span", { dir: "auto" }, title), element("span", { className: "soft" }, line)];
  return element("a", { href: `#${encodeURIComponent(id)}`, ariaCurrent: isOpen ? "page" : null }, ...parts);
}
