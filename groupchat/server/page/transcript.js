// The messages of a thread: those in its log, the one being written, and those that it has yet to read.
import { $, drawList, element, inWords, when } from "./dom.js";
import { markdown } from "./markdown.js";

const OUTCOMES = { approved: "Approved", refused: "Refused", expired: "Expired" };

// `suggest(text)` gives a button if that is one of the server's suggestions.
export function drawTranscript({ view, isBusy, unsent }, suggest) {
  drawList($("messages"), rowsOf(view), (row) => (row.tool ? call(row) : withButtons(message(row), suggest)));
  drawWriting({ view, isBusy });
  const unread = (view.unread ?? []).map((one, at) => ({
    ...said(one, view),
    key: `unread ${at}`,
    remark: view.interrupts.length && !one.fromStaff ? "Will be read once the question below is settled" : "",
  }));
  const outgoing = unsent.map(({ id, content, isTaken }) => ({ key: id, kind: "own", content, remark: isTaken ? "" : "Sending…" }));
  drawList($("unread"), [...unread, ...outgoing], message);
}

export function drawWriting({ view, isBusy }) {
  const { at, agent, text } = view.writing ?? {};
  const row = { key: "writing", kind: "assistant", name: agent, content: text, remark: isBusy ? "" : "Not finished" };
  drawList($("writing"), text && at === view.length ? [row] : [], message);
}

function rowsOf(view) {
  const results = new Map(view.messages.filter((one) => one.role === "tool").map((one) => [one.toolCallId, one]));
  // A nested chat numbers its own calls, so one of them may share its id with a call of the main chat.
  const approvals = new Map(view.approvals?.filter((one) => !("nestedAt" in one)).map((one) => [one.callId, one]));
  const nested = nestedRowsOf(view);
  const nestedBefore = (at) => nested.splice(0, nested.findLastIndex((one) => one.nestedAt <= at) + 1);
  const rows = view.messages.flatMap((one) => {
    const calls = (one.toolCalls ?? []).map(({ id, function: called }) => ({
      key: `call ${id}`,
      tool: called.name,
      arguments: called.arguments,
      result: results.get(id),
      approval: approvals.get(id),
    }));
    const text = one.content && one.role !== "tool" ? [said(one, view)] : [];
    return [...nestedBefore(parseInt(one.id.slice(1))), ...text, ...calls]; // an id is "m" and a place in the log
  });
  return [...rows, ...nestedBefore(Infinity)];
}

// Of a nested chat, only what concerns a person is shown.
function nestedRowsOf(view) {
  const asides = (view.asides ?? []).map((one, at) => ({
    ...said(one, view),
    key: `aside ${at}`,
    nestedAt: one.nestedAt,
    remark: one.isForStaff ? "For staff. The customer can see what an agent asks of a tool, and what comes of it." : "",
  }));
  const approvals = (view.approvals ?? [])
    .filter((one) => "nestedAt" in one)
    .map((one) => ({ key: `call ${one.id}`, tool: one.tool, arguments: one.arguments, approval: one, nestedAt: one.nestedAt }));
  return [...asides, ...approvals].sort((one, other) => one.nestedAt - other.nestedAt);
}

function said({ id, role, name, content, fromStaff = false, isCutOff }, view) {
  if (role === "assistant") return { key: id, kind: "assistant", name, content, remark: isCutOff ? "Cut off" : "" };
  if (view.isOwn) return { key: id, kind: fromStaff ? "staff" : "own", name: fromStaff && name, content };
  return { key: id, kind: fromStaff ? "own" : "customer", name: fromStaff ? name : view.owner, content };
}

function message({ kind, name, content, remark }) {
  return element(
    "div",
    { className: `message ${kind}`, dir: "auto" },
    name && element("strong", { className: "speaker" }, name),
    kind === "assistant" ? markdown(content) : element("div", { className: "plain" }, content),
    remark && element("span", { className: "remark" }, remark),
  );
}

function withButtons(node, suggest) {
  for (const item of node.querySelectorAll("li")) {
    const offer = suggest(item.textContent);
    if (offer) item.replaceChildren(offer);
  }
  return node;
}

function call({ tool, arguments: values, result, approval }) {
  const hasFailed = result?.error && (!approval || approval.outcome === "approved");
  const marks = [approval && decided(approval), hasFailed && element("span", { className: "failed" }, "Failed")];
  return element(
    "details",
    { className: "call" },
    element("summary", {}, inWords(tool), ...marks.filter(Boolean).flatMap((mark) => [" · ", mark])),
    element("pre", {}, values),
    result && element("pre", {}, result.content),
  );
}

function decided({ outcome, by, isYours, time, reason, mayHaveRun }) {
  const who = isYours ? "you" : by;
  const isNotRepeated = mayHaveRun && outcome === "refused"; // which must not read as if the call had been turned down
  const text = `${isNotRepeated ? "Interrupted, and checked" : OUTCOMES[outcome]}${who ? ` by ${who}` : ""}, ${when(time)}${reason ? `: ${reason}` : ""}`;
  return element("span", { className: isNotRepeated ? "soft" : outcome }, text);
}
