// What stands below the messages: approvals, a choice of speaker, and why an answer is missing. None takes the focus.
import { $, button, drawList, element, inWords, when } from "./dom.js";

const STOPS = {
  failed: ["The assistant could not answer. Nothing is lost.", "Try again"],
  interrupted: ["The answer was interrupted. Nothing is lost.", "Try again"],
  cancelled: ["The answer was stopped.", "Try again"],
  max_rounds: ["The assistant has taken many steps, and paused.", "Continue"],
  routing_loop: ["The assistant could not find anyone to answer.", "Try again"],
  budget: ["This conversation has used its budget. Please start a new one."],
};

const NEW_CALL = {
  yes: "Approve",
  style: "primary",
  no: "Refuse",
  reason: "Reason, if you refuse",
  waiting: "Waiting for staff to approve this.",
};
const INTERRUPTED_CALL = {
  yes: "Run it again",
  no: "Do not run it again",
  reason: "What happened?",
  waiting: "Staff are checking whether this went through.",
};

// `actions` has answer(interruptId, payload), goOn() and send(text).
export function drawQuestions(shown, actions) {
  const questions = shown.view.interrupts.map((one) => ({ ...one, key: one.id }));
  const notice = noticeOf(shown);
  drawList($("questions"), notice ? [...questions, { ...notice, key: "notice" }] : questions, (item) => {
    if (item.key === "notice") return noticeCard(item, actions);
    return item.reason === "tool_call" ? approvalCard(item, actions) : choiceCard(item, actions);
  });
}

function noticeOf({ view, isBusy, unsent }) {
  if (isBusy || unsent.length) return null;
  if (view.isInDoubt) return { text: "An approved call was interrupted, and may have run.", label: "Take it up" };
  const offer = (label) => view.isOwn && label;
  if (view.holder) return null;
  if (STOPS[view.status]) return { text: STOPS[view.status][0], label: offer(STOPS[view.status][1]) };
  if (view.interrupts.length || view.unread?.length) return null;
  if (view.isSilent) return { text: "The assistant said nothing.", label: offer("Try again"), ask: "Please try again." };
  if (!view.messages.at(-1)?.isCutOff) return null;
  return { text: "This answer was cut off.", label: offer("Try again"), ask: "Your answer was cut off. Please try again, more briefly." };
}

function noticeCard({ text, label, ask }, { goOn, send }) {
  return element("div", { className: "notice" }, element("span", {}, text), label && button(label, ask ? () => send(ask) : goOn));
}

function approvalCard({ id, metadata, expiresAt }, { answer }) {
  const rows = Object.entries(metadata.values ?? {}).flatMap(([key, value]) => [
    element("dt", {}, inWords(key)),
    element("dd", {}, visible(withWeekday(value))),
  ]);
  const words = metadata.mayHaveRun ? INTERRUPTED_CALL : NEW_CALL;
  const reason = element("input", { placeholder: words.reason, ariaLabel: words.reason, maxLength: 1000 });
  const refuse = () => answer(id, { approved: false, reason: reason.value.trim() });
  const no = button(words.no, refuse);
  reason.onkeydown = (event) => void (event.key === "Enter" && !event.isComposing && reason.value.trim() && no.click());
  const actions = metadata.mayApprove
    ? [button(words.yes, () => answer(id, { approved: true }), words.style), no, reason]
    : [element("span", {}, words.waiting), !metadata.mayHaveRun && button("Withdraw", refuse)];
  const what = metadata.mayHaveRun ? "Interrupted, and may have run" : `${metadata.agent} asks for approval`;
  const values = rows.length > 0 && element("dl", {}, ...rows);
  return card(
    metadata.tool ? `${what}: ${inWords(metadata.tool)}` : "Your request is with our staff",
    metadata.preview && element("p", { className: "preview" }, visible(metadata.preview)),
    metadata.preview && values ? element("details", {}, element("summary", { className: "soft" }, "Exact values"), values) : values,
    expiresAt && element("p", { className: "soft" }, `Open until ${when(expiresAt)}`),
    element("div", { className: "actions" }, ...actions),
  );
}

function choiceCard({ id, message, responseSchema }, { answer }) {
  const options = responseSchema.enum.map((option) => button(option, () => answer(id, option)));
  return card(message, element("div", { className: "actions" }, ...options));
}

function card(heading, ...parts) {
  return element("div", { className: "question", role: "group", ariaLabel: heading }, element("strong", {}, heading), ...parts);
}

function withWeekday(value) {
  const day = /^\d{4}-\d\d-\d\d$/.test(value) && new Date(value);
  return day && !isNaN(day) ? `${value} (${day.toLocaleDateString([], { weekday: "long", timeZone: "UTC" })})` : value;
}

// A character that reorders text could make one value read as another.
function visible(value) {
  return value.replace(/\p{Bidi_Control}/gu, (sign) => `\\u${sign.charCodeAt(0).toString(16).padStart(4, "0")}`);
}
