// Requests to the server.
import { recall } from "./kept.js";

const TIMEOUT = 20_000;
const TIMEOUT_AFTER_UPLOAD = 120_000; // the server shrinks photos and reads documents before it answers
const TRIES = 8;
export const news = new EventTarget(); // "connection" and "signed-out"
export let isConnected = true;

// With the status 0, no answer came.
export class Refusal extends Error {
  constructor(status, message = "") {
    super(message);
    this.status = status;
  }

  get mayPass() {
    return [0, 408, 429, 502, 503, 504].includes(this.status);
  }
}

export async function request(path, { method = "GET", body, signal, token = recall("token") } = {}) {
  const headers = headersWith(token);
  const timeout = AbortSignal.timeout(TIMEOUT);
  const options = { method, headers, body: JSON.stringify(body), signal: AbortSignal.any([timeout, signal ?? timeout]) };
  let refusal;
  try {
    const response = await fetch(path, options);
    const isJson = response.headers.get("Content-Type")?.includes("json");
    const data = isJson ? await response.json() : null;
    // A proxy or a network's own sign-in may answer in the server's place.
    if (response.ok && (isJson || [202, 204].includes(response.status))) {
      setConnected(true);
      return data;
    }
    refusal = new Refusal(response.ok ? 0 : response.status, data?.error);
  } catch {
    signal?.throwIfAborted();
    refusal = new Refusal(0);
  }
  throw noted(refusal);
}

// `fetch` cannot tell how far an upload has got. It may take any time, as long as it keeps moving.
export function upload(path, body, onProgress) {
  return new Promise((resolve, reject) => {
    const sending = new XMLHttpRequest();
    let timer;
    const giveUpIn = (milliseconds) => {
      clearTimeout(timer);
      timer = setTimeout(() => sending.abort(), milliseconds);
    };
    sending.open("POST", path);
    sending.responseType = "json";
    for (const [name, value] of Object.entries(headersWith(recall("token")))) sending.setRequestHeader(name, value);
    sending.upload.onprogress = ({ loaded, total }) => {
      giveUpIn(loaded < total ? TIMEOUT : TIMEOUT_AFTER_UPLOAD);
      onProgress(loaded / total);
    };
    sending.onloadend = () => {
      clearTimeout(timer);
      if (sending.status === 202) return resolve(setConnected(true));
      reject(noted(new Refusal(sending.status < 400 ? 0 : sending.status, sending.response?.error)));
    };
    giveUpIn(TIMEOUT);
    sending.send(JSON.stringify(body));
  });
}

export async function fetchFile(thread, id) {
  const response = await fetch(threadPath(thread, `files/${id}`), { headers: headersWith(recall("token")) }).catch(() => null);
  if (!response?.ok) throw new Refusal(response?.status ?? 0);
  return response.blob();
}

function headersWith(token) {
  return { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) };
}

function noted(refusal) {
  setConnected(!refusal.mayPass);
  if (refusal.status === 401) news.dispatchEvent(new CustomEvent("signed-out", { detail: refusal.message }));
  return refusal;
}

// For what a button does. Each such request is safe to repeat.
export async function insist(path, options) {
  for (let tries = 1; ; tries++) {
    try {
      return await request(path, options);
    } catch (refusal) {
      if (!refusal.mayPass || tries === TRIES) throw refusal;
      await pause(1000);
    }
  }
}

export function threadPath(id, action) {
  return `threads/${encodeURIComponent(id)}${action ? `/${action}` : ""}`;
}

// The server's own wording is for programs.
export function explain(refusal, byStatus = {}) {
  const usual = { 401: "Please sign in.", 403: "You may not do that.", 404: "This conversation no longer exists." };
  const otherwise = refusal.mayPass ? "The server cannot be reached. Please try again." : "That did not work. Please try again.";
  return byStatus[refusal.status] ?? usual[refusal.status] ?? otherwise;
}

// It ends early when the tab is shown again, or the network returns.
export function pause(milliseconds) {
  return new Promise((resolve) => {
    const listening = new AbortController();
    const end = () => resolve(listening.abort());
    setTimeout(end, milliseconds);
    addEventListener("online", end, { signal: listening.signal });
    document.addEventListener("visibilitychange", end, { signal: listening.signal });
  });
}

export function randomId() {
  return Array.from(crypto.getRandomValues(new Uint8Array(12)), (byte) => byte.toString(16).padStart(2, "0")).join("");
}

function setConnected(value) {
  if (isConnected === value) return;
  isConnected = value;
  news.dispatchEvent(new Event("connection"));
}
