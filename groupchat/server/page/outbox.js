// Messages on their way. Each has an id and is sent until the server answers, so none is lost and none is taken twice.
// Text outlasts its tab, and is sent when the page is next opened. Files are too large for that.
import { Refusal, pause, randomId, request, threadPath, upload } from "./api.js";
import { asParts } from "./attachments.js";
import { dropLasting, keepLasting, recallLasting } from "./kept.js";

const TRIES_WHILE_BUSY = 10;

export class Outbox {
  #prefix;
  #all;
  #listeners;
  #isSending = false;

  // `listeners` has onTaken(message), onRefused(message, refusal) and onProgress().
  constructor(caller, listeners) {
    this.#prefix = `outbox ${JSON.stringify(caller)} `;
    this.#all = recallLasting(this.#prefix).sort((one, other) => one.time - other.time);
    this.#listeners = listeners;
    addEventListener("beforeunload", (event) => this.hasUnsent && event.preventDefault());
    this.#flush();
  }

  get hasUnsent() {
    return this.#all.some((one) => !one.isTaken);
  }

  of(thread) {
    return this.#all.filter((one) => one.thread === thread);
  }

  // The same words again, while the first are stuck, are a person's own second try.
  add(thread, { content, files = [], audience = "customer" }) {
    const isSame = (one) => one.hasFailed && !one.isTaken && one.content === content && one.audience === audience;
    if (!files.length && this.of(thread).some(isSame)) return;
    const message = { thread, content, files, audience, id: randomId(), time: Date.now() };
    this.#all.push(message);
    if (!files.length) keepLasting(this.#prefix + message.id, message);
    this.#flush();
  }

  remove(isGone) {
    for (const { id } of this.#all.filter(isGone)) dropLasting(this.#prefix + id);
    this.#all = this.#all.filter((one) => !isGone(one));
  }

  async #flush() {
    if (this.#isSending) return;
    this.#isSending = true;
    for (let message; (message = this.#all.find((one) => !one.isTaken)); ) await this.#send(message);
    this.#isSending = false;
  }

  async #send(message) {
    try {
      await this.#post(message);
    } catch (error) {
      const refusal = error instanceof Refusal ? error : new Refusal(415, error.message);
      message.hasFailed = true;
      if (refusal.status === 401) return pause(60_000); // signing in reloads the page
      if (refusal.status === 409) message.conflicts = (message.conflicts ?? 0) + 1;
      if (refusal.mayPass || (refusal.status === 409 && message.conflicts < TRIES_WHILE_BUSY)) return pause(1000);
      this.remove((one) => one === message);
      return this.#listeners.onRefused(message, refusal);
    }
    message.isTaken = true;
    dropLasting(this.#prefix + message.id);
    this.#listeners.onTaken(message);
  }

  async #post(message) {
    const { thread, id, content, files, audience } = message;
    const path = threadPath(thread, "messages");
    if (!files.length) return request(path, { method: "POST", body: { id, content, audience } });
    await upload(path, { id, content: await asParts(content, files), audience }, (fraction) => {
      message.percent = Math.floor(fraction * 100);
      this.#listeners.onProgress();
    });
  }
}
