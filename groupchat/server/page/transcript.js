// The messages of a thread: those in its log, the one being written, and those that it has yet to read.
import { $, drawList, element, inWords, when } from "./dom.js";
import { fileList } from "./files.js";
import { markdown } from "./markdown.js";

const OUTCOMES = { approved: "Approved", refused: "Refused", expired: "Expired", withdrawn: "Withdrawn" };

// `offer(text, isAsked)` gives a button that sends the text, if a reply asks for one or the server suggests that text.
export function drawTranscript({ thread, view, isBusy, unsent }, offer) {
  const rows = rowsOf(view);
  const latest = rows.findLast((row) => row.kind);
  if (latest && !unsent.length) latest.isLatest = true;
  const outgoing = unsent.map(({ id, content, files, audience, isTaken, percent }) => ({
    key: id,
    kind: "own",
    content,
    files: files.map(({ name, size }) => ({ name, size })),
    isForStaff: audience === "staff",
    remark: isTaken ? "" : "Sending…",
    percent: isTaken || !files.length ? undefined : (percent ?? 0),
  }));
  const draw = (row) => (row.kind ? message(thread, row, offer) : call(thread, row));
  const isLogged = (row) => !row.isUnread && row.at <= view.length;
  const keyed = (list) => list.map(({ at, ...row }) => ({ ...row, thread })); // a row that only moves keeps its node
  drawList($("messages"), keyed(rows.filter(isLogged)), draw);
  drawWriting({ thread, view, isBusy });
  drawList($("unread"), [...keyed(rows.filter((row) => !isLogged(row))), ...outgoing], draw);
}

export function drawWriting({ thread, view, isBusy }) {
  const { at, agent, text } = view.writing ?? {};
  const row = { key: "writing", kind: "assistant", name: agent, content: text, remark: isBusy ? "" : "Not finished" };
  drawList($("writing"), text && at === view.length ? [row] : [], (one) => message(thread, one, () => null));
}

// Each row has its place `at`. An aside or a decision stands before the message that has the same place.
function rowsOf(view) {
  const results = new Map(view.messages.filter((one) => one.role === "tool").map((one) => [one.toolCallId, one]));
  const approvals = view.approvals ?? [];
  // A nested chat numbers its own calls, so one of them may share its id with a call of the main chat.
  const lastDecisions = new Map(approvals.filter((one) => !one.isNested).map((one) => [one.callId, one]));
  const asides = (view.asides ?? []).map((one, at) => ({ ...said(one, view), key: `aside ${at}`, at: one.nestedAt }));
  const decisions = new Map(
    approvals.map((one) => [one, { key: `decision ${one.id}`, at: one.at, tool: one.tool, arguments: one.arguments, approval: one }]),
  );
  const afterDecisions = [];
  const logged = view.messages.flatMap((one) => {
    const at = parseInt(one.id.slice(1)); // an id is "m" and a place in the log
    const rows = one.role !== "tool" && (one.content || one.metadata) ? [{ ...said(one, view), at }] : [];
    for (const { id, function: called } of one.toolCalls ?? []) {
      const result = results.get(id);
      const decision = decisions.get(lastDecisions.get(id));
      if (one.id.endsWith(".call")) {
        const shown = { key: `result ${id}`, kind: "result", name: inWords(called.name), content: result.content };
        (decision ? afterDecisions : rows).push({ ...shown, files: result.metadata?.files, at: Math.max(at, decision?.at ?? 0) });
      } else if (decision) decision.result = result;
      else rows.push({ key: `call ${id}`, at, tool: called.name, arguments: called.arguments, result, isLate: /^late\d+$/.test(id) });
    }
    return rows;
  });
  const unread = (view.unread ?? []).map((one) => ({
    ...said(one, view),
    key: `unread ${one.at}`,
    at: one.at,
    isUnread: true,
    remark: view.interrupts.length && !one.fromStaff && !view.isDeleted ? "Will be read once the question below is settled" : "",
  }));
  return [...asides, ...decisions.values(), ...afterDecisions, ...logged, ...unread].sort((one, other) => one.at - other.at);
}

function said({ id, role, name, content, metadata, fromStaff = false, isCutOff, isUnfinished, isForStaff }, view) {
  const row = { key: id, content, files: metadata?.files, isForStaff };
  if (role === "tool") return { ...row, kind: "result", name: inWords(name) };
  if (role === "assistant") return { ...row, kind: "assistant", name, remark: isUnfinished ? "Not finished" : isCutOff ? "Cut off" : "" };
  if (view.isOwn) return { ...row, kind: fromStaff ? "staff" : "own", name: fromStaff && name };
  return { ...row, kind: fromStaff ? "own" : "customer", name: fromStaff ? name : view.owner };
}

function message(thread, { kind, name, content, files, isForStaff, isLatest, remark, percent }, offer) {
  const text = content && (kind === "assistant" ? withButtons(markdown(content), offer, isLatest) : element("div", { className: "plain" }, content));
  return element(
    "div",
    { className: `message ${kind}${isForStaff ? " internal" : ""}`, dir: "auto" },
    name && element("strong", { className: "speaker" }, name),
    text,
    fileList(thread, files),
    percent !== undefined && element("progress", { max: 100, value: percent, ariaLabel: "Upload" }),
    isForStaff && element("span", { className: "remark" }, "For staff only"),
    remark && element("span", { className: "remark" }, remark),
  );
}

// A choice can be pressed only in the latest message, since it answers that message's question.
function withButtons(node, offer, isLatest) {
  for (const item of node.querySelectorAll("li:not(:has(.choice))")) {
    const suggested = offer(item.textContent, false);
    if (suggested) item.replaceChildren(suggested);
  }
  for (const choice of node.querySelectorAll(".choice")) choice.replaceWith((isLatest && offer(choice.textContent, true)) || choice);
  return node;
}

function call(thread, { tool, arguments: values, result, approval, isLate }) {
  const hasFailed = result?.error && (!approval || approval.outcome === "approved");
  const marks = [approval && decided(approval), isLate && !hasFailed && "Result arrived", hasFailed && element("span", { className: "failed" }, "Failed")];
  const title = [tool ? inWords(tool) : "Request to staff", ...marks.filter(Boolean).flatMap((mark) => [" · ", mark])];
  if (!tool) return element("div", { className: "call" }, ...title);
  return element(
    "details",
    { className: "call", open: Boolean(result?.metadata?.files) },
    element("summary", {}, ...title),
    approval?.preview && element("pre", {}, approval.preview),
    element("pre", {}, values),
    result && element("pre", {}, result.content),
    fileList(thread, result?.metadata?.files),
  );
}

function decided({ outcome, by, byName, isYours, time, reason, mayHaveRun }) {
  const who = isYours ? "you" : (byName ?? by);
  const isNotRepeated = mayHaveRun && outcome === "refused"; // which must not read as if the call had been turned down
  const text = `${isNotRepeated ? "Interrupted, and checked" : OUTCOMES[outcome]}${who ? ` by ${who}` : ""}, ${when(time)}${reason ? `: ${reason}` : ""}`;
  return element("span", { className: isNotRepeated ? "soft" : outcome }, text);
}
