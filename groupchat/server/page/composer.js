// The message box, with a draft for each thread.
import { Attachments } from "./attachments.js";
import { $ } from "./dom.js";
import { keep, recall } from "./kept.js";

export class Composer {
  #key;
  #attachments;
  #thread = "";

  // `send({ content, files, audience })` says whether it has taken the message.
  constructor(about, thread, send) {
    this.#key = `drafts ${about.caller}`;
    this.#attachments = new Attachments(about, thread);
    this.#thread = thread;
    this.#set(thread, $("text").value || this.draftOf(thread)); // someone may have typed while the page loaded
    $("text").oninput = () => this.#set(this.#thread, $("text").value);
    this.#showNote();
    $("note").onchange = () => this.setNote(this.#thread, $("note").checked);
    $("text").onkeydown = (event) => {
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      $("composer").requestSubmit();
    };
    $("composer").onsubmit = (event) => {
      event.preventDefault();
      const from = this.#thread;
      const text = $("text").value;
      const { files } = this.#attachments;
      if (!text.trim() && !files.length) return;
      this.forget(from);
      const audience = $("note").checked ? "staff" : "customer";
      if (!send({ content: text.trim(), files, audience })) this.giveBack(from, text, files);
    };
  }

  draftOf(thread) {
    return new Map(recall(this.#key, [])).get(thread) ?? "";
  }

  open(thread) {
    this.#thread = thread;
    this.#set(thread, this.draftOf(thread));
    this.#attachments.open(thread);
    this.#showNote();
  }

  giveBack(thread, text, files = []) {
    this.#attachments.giveBack(thread, files);
    this.#set(thread, [text, this.draftOf(thread)].filter(Boolean).join("\n"));
  }

  // A new chat gets its id with its first message, and what is still in the box goes along.
  moveTo(thread) {
    const from = this.#thread;
    this.giveBack(thread, this.draftOf(from), this.#attachments.files);
    this.forget(from);
    this.open(thread);
  }

  forget(thread) {
    this.#attachments.set(thread, []);
    this.#set(thread, "");
  }

  // It is kept as the draft is, or a note for staff could go to the customer after a reload.
  setNote(thread, isNote) {
    const others = recall(`${this.#key} notes`, []).filter((one) => one !== thread);
    keep(`${this.#key} notes`, isNote ? [...others, thread] : others);
    this.#showNote();
  }

  #showNote() {
    $("note").checked = recall(`${this.#key} notes`, []).includes(this.#thread);
  }

  #set(thread, text) {
    const others = recall(this.#key, []).filter(([one]) => one !== thread);
    keep(this.#key, text ? [...others, [thread, text]] : others);
    if (thread === this.#thread && $("text").value !== text) $("text").value = text;
  }
}
