// Signing in and out, and the theme.
import { explain, news, request } from "./api.js";
import { $, setText } from "./dom.js";
import { forgetAll, keep, recall } from "./kept.js";

export function setUpSignIn() {
  news.addEventListener("signed-out", ({ detail }) => askForToken(detail));
  $("sign-in").onclose = () => $("sign-in").showModal(); // nothing works without it
  $("sign-in-form").onsubmit = (event) => {
    event.preventDefault();
    signIn($("token").value.trim().replace(/^Bearer\s+/i, ""));
  };
  $("sign-out").hidden = !recall("token");
  $("sign-out").onclick = () => {
    forgetAll();
    history.replaceState(null, "", location.pathname);
    location.reload();
  };
}

export function showAccount({ caller, name, mayReview }) {
  if (caller !== "local") setText($("who"), `Signed in as ${name ?? caller}${mayReview ? " (staff)" : ""}`);
}

function askForToken(refusal) {
  if ($("sign-in").open) return;
  const hasOwnSignIn = !refusal.includes("Bearer");
  setText($("sign-in-help"), hasOwnSignIn ? "Sign in to the site that sent you here and reload, or enter a token." : "");
  setText($("sign-in-problem"), recall("token") ? "Your token is no longer accepted. Enter a new one." : "");
  keep("token", null);
  for (const dialog of document.querySelectorAll("dialog[open]")) dialog.close();
  document.body.classList.add("signed-out");
  for (const id of ["messages", "writing", "unread", "questions", "thread-list", "queue", "context", "why"]) $(id).replaceChildren();
  $("sign-in").showModal();
}

async function signIn(token) {
  setText($("sign-in-problem"), "");
  if (!/^[ -~]+$/.test(token)) {
    return tryAgain("That has a character that no token has, such as a curly quote. Paste the token alone.");
  }
  try {
    await request("about", { token });
  } catch (refusal) {
    return tryAgain(explain(refusal, { 401: "That token was not accepted. Check it, and try again." }));
  }
  keep("token", token);
  location.reload(); // it may be someone else's, and drafts are kept for each caller
}

function tryAgain(problem) {
  setText($("sign-in-problem"), problem);
  $("token").focus();
  $("token").select();
}

export function setUpTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)");
  let chosen = null;
  const apply = () => {
    const isDark = chosen ? chosen === "dark" : system.matches;
    document.documentElement.dataset.theme = isDark ? "dark" : "light";
    $("theme").ariaPressed = String(isDark);
  };
  try {
    chosen = localStorage.getItem("groupchat theme");
  } catch {}
  $("theme").onclick = () => {
    chosen = $("theme").ariaPressed === "true" ? "light" : "dark";
    apply();
    try {
      localStorage.setItem("groupchat theme", chosen);
    } catch {}
  };
  system.onchange = apply;
  apply();
}
