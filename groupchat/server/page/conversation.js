// The thread that is open: what is shown of it, and what can be done to it.
import { explain, insist, isConnected, news, randomId, threadPath } from "./api.js";
import { Composer } from "./composer.js";
import { drawDetails } from "./details.js";
import { $, button, focusConversation, inWords, onPress, setText, when } from "./dom.js";
import { follow } from "./follower.js";
import { Outbox } from "./outbox.js";
import { drawQuestions } from "./questions.js";
import { followTheEnd, keepingTheEndInView, scrollToTheEnd } from "./scrolling.js";
import { drawTranscript, drawWriting } from "./transcript.js";

const NOTHING = { isOwn: true, messages: [], interrupts: [] };
const WORKING = ["running", "queued"];
const SETTLED = "That has already been decided, or has expired.";

export class Conversation {
  id = ""; // until its first message, a new chat has none
  #about;
  #onChange;
  #outbox;
  #view = NOTHING;
  #stopFollowing = () => {};
  #takenUp = new Set();
  #isTakingUp = false;

  constructor(about, id, onChange) {
    this.#about = about;
    this.#onChange = onChange;
    this.composer = new Composer(about, id, (message) => this.#send(message));
    this.#outbox = new Outbox(about.caller, {
      onTaken: (message) => this.#taken(message),
      onRefused: (message, refusal) => this.#refused(message, refusal),
      onProgress: () => this.#draw(),
    });
    $("suggestions").replaceChildren(...about.suggestions.map((text) => this.#suggest(text)));
    if (about.suggestions.length) setText($("empty").querySelector("p"), "Pick one of these, or write a message.");
    onPress($("stop"), () => this.#act("stop"));
    onPress($("takeover"), () => this.#act("takeover", { method: this.#view.holder ? "DELETE" : "POST" }));
    news.addEventListener("connection", () => this.#draw());
    followTheEnd();
  }

  open(id) {
    this.id = id;
    this.#view = NOTHING;
    scrollToTheEnd();
    this.composer.open(id);
    setText($("problem"), "");
    this.#follow();
    this.#draw();
  }

  forget(id) {
    this.composer.forget(id);
    this.#outbox.remove((one) => one.thread === id);
  }

  // A message that the server had taken before this began is in the first view that comes.
  #follow() {
    this.#stopFollowing();
    if (!this.id) return;
    const taken = this.#outbox.of(this.id).filter((one) => one.isTaken);
    this.#stopFollowing = follow(this.id, this.#view, {
      onView: (view) => {
        const ids = new Set([...view.messages, ...(view.asides ?? []), ...(view.unread ?? [])].map((one) => one.messageId));
        this.#outbox.remove((one) => ids.has(one.id) || (taken.includes(one) && !WORKING.includes(view.status)));
        this.#show(view);
      },
      onWriting: (writing) => {
        this.#view = { ...this.#view, writing };
        keepingTheEndInView(() => drawWriting(this.#shown));
      },
      onMissing: () => this.#missing(),
    });
  }

  #show(view) {
    const hasMoved = view.status !== this.#view.status;
    this.#view = view;
    this.#takeUpIfDue();
    this.#draw();
    if (hasMoved) this.#onChange();
  }

  // Once for each place at which a thread stands, so that one which cannot go on is not tried for ever.
  async #takeUpIfDue() {
    const { isDue, isOwn, status, length, approvals } = this.#view;
    const place = [this.id, status, length, approvals?.length].join();
    if (!isDue || !isOwn || this.#takenUp.has(place)) return;
    this.#takenUp.add(place);
    this.#isTakingUp = true;
    await this.#act("resume", { body: {} });
    this.#isTakingUp = false;
  }

  #missing() {
    if (this.#outbox.of(this.id).some((one) => !one.isTaken)) return; // its first message is on its way
    const draft = this.composer.draftOf(this.id);
    this.forget(this.id);
    history.replaceState(null, "", location.pathname);
    this.composer.giveBack("", draft);
    this.open("");
    setText($("problem"), "That conversation does not exist, or is not yours. This is a new one.");
    this.#onChange();
  }

  #send(message) {
    const longest = this.#about.longestMessage;
    const isTooLong = [...message.content].length > longest;
    setText($("problem"), isTooLong ? `A message can have ${longest.toLocaleString()} characters. Please shorten it.` : "");
    if (isTooLong) return false;
    if (!this.id) {
      this.id = randomId();
      history.replaceState(null, "", `#${this.id}`);
      this.composer.moveTo(this.id);
    }
    this.#outbox.add(this.id, message);
    this.#draw();
    scrollToTheEnd();
    return true;
  }

  #suggest(content, isAsked = false) {
    return (isAsked || this.#about.suggestions.includes(content)) && button(content, () => this.#send({ content }), "suggestion");
  }

  #taken({ thread }) {
    this.#onChange();
    if (thread !== this.id) return;
    this.#follow();
    this.#draw();
  }

  #refused({ thread, content, files, audience }, refusal) {
    this.composer.giveBack(thread, content, files);
    if (audience === "staff") this.composer.setNote(thread, true);
    const wording = {
      409: "This conversation cannot take it now. Try later, or start a new one.",
      413: files.length ? "Its files are too large." : "It is too long.",
      415: refusal.message, // which names the file, and what is wrong with it
    };
    setText($("problem"), `Your message was not sent. ${explain(refusal, wording)}`);
    this.#draw();
  }

  async #act(action, options = {}, wording = {}) {
    const id = this.id;
    setText($("problem"), "");
    try {
      await insist(threadPath(id, action), { method: "POST", ...options });
    } catch (refusal) {
      if (id === this.id) setText($("problem"), explain(refusal, wording));
    }
    if (id === this.id) this.#follow();
  }

  get #shown() {
    const isBusy = WORKING.includes(this.#view.status) || this.#isTakingUp;
    return { thread: this.id, view: this.#view, isBusy, unsent: this.#outbox.of(this.id) };
  }

  #draw() {
    if ($("sign-in").open) return;
    const shown = this.#shown;
    const focused = document.activeElement;
    keepingTheEndInView(() => {
      drawTranscript(shown, (text, isAsked) => this.#view.isOwn && this.#suggest(text, isAsked));
      drawQuestions(shown, {
        answer: (interruptId, payload) =>
          this.#act("resume", { body: { resume: [{ interruptId, status: "resolved", payload }] } }, { 409: SETTLED }),
        goOn: () => this.#act("resume", { body: {} }),
        send: (content) => this.#send({ content }),
      });
      drawBar(shown.view);
      $("empty").hidden = Boolean(this.id);
      $("stop").hidden = !shown.isBusy;
      setText($("status"), statusOf(shown));
    });
    drawDetails(shown.view);
    if ($("composer").checkVisibility() && !focused.checkVisibility()) focusConversation();
  }
}

function statusOf({ view, isBusy, unsent }) {
  const waiting = unsent.filter((one) => !one.isTaken);
  if (!isConnected && waiting.some((one) => one.files.length)) return "Reconnecting… Keep this page open until your files are sent.";
  if (!isConnected && waiting.length) return "Reconnecting… Your message is sent then, or when you next open this page.";
  if (!isConnected) return "Reconnecting… Nothing is lost.";
  if (isBusy) return "Working…";
  if (view.staffTurn && !view.holder) return view.isOwn ? "Waiting for staff to answer." : "The customer is waiting for you.";
  if (!view.isOwn && view.awaited?.length) return view.awaited.map(awaitedInWords).join(" ");
  return view.isUnderWay ? "Something is under way. The answer will appear here, and you can go on writing." : "";
}

function awaitedInWords({ tool, until, due }) {
  return tool ? `Waits for ${inWords(tool)}${until ? `, until ${when(until)}` : ""}.` : `A follow-up is set for ${when(due)}.`;
}

function drawBar({ isOwn, owner, holder, staffTurn, isDeleted }) {
  const effect = staffTurn ? `Writing here answers as ${staffTurn}.` : "Writing here takes it over.";
  const whose = `Conversation of ${owner}. ${isDeleted ? "They have deleted it." : holder ? `${holder} has taken it over.` : effect}`;
  $("bar").hidden = isOwn && !holder;
  setText($("bar-text"), isOwn ? (holder ? `You are talking to ${holder}, of our staff.` : "") : whose);
  $("takeover").hidden = isOwn || isDeleted;
  $("note-label").hidden = isOwn;
  setText($("takeover"), holder ? "Give back" : "Take over");
}
