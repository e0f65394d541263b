// Starts the page, and opens the thread that its address names.
import { setUpSignIn, setUpTheme, showAccount } from "./account.js";
import { explain, pause, request } from "./api.js";
import { Conversation } from "./conversation.js";
import { setUpDetails } from "./details.js";
import { $, focusConversation, setText } from "./dom.js";
import { setUpFigures } from "./figures.js";
import { Sidebar } from "./sidebar.js";

function threadInAddress() {
  try {
    return decodeURIComponent(location.hash.slice(1));
  } catch {
    return location.hash.slice(1);
  }
}

// On a narrow screen, one panel at a time takes the conversation's place.
function togglePanel(opened) {
  for (const name of ["threads", "details"]) {
    const isOpen = $(name).classList.toggle("open", name === opened && !$(name).classList.contains("open"));
    $(`show-${name}`).ariaExpanded = String(isOpen);
  }
}

function closePanels() {
  const wasOpen = document.querySelector(".open");
  togglePanel();
  if (wasOpen) focusConversation();
}

async function fetchAbout() {
  for (;;) {
    try {
      return await request("about");
    } catch (refusal) {
      if (refusal.status === 401) return null;
      setText($("status"), refusal.mayPass ? "Connecting…" : explain(refusal));
      await pause(refusal.mayPass ? 1000 : 10_000);
    }
  }
}

function start(about) {
  document.title = $("title").textContent = about.title;
  showAccount(about);
  setUpDetails(about);
  setUpFigures(about);
  const conversation = new Conversation(about, threadInAddress(), () => sidebar.refresh());
  const sidebar = new Sidebar(about, conversation, (deleted) => {
    conversation.forget(deleted);
    if (deleted !== conversation.id) return;
    history.replaceState(null, "", location.pathname);
    open();
  });
  const open = () => {
    conversation.open(threadInAddress());
    sidebar.draw();
  };
  $("new").onclick = () => {
    if (location.hash) history.pushState(null, "", location.pathname);
    open();
    togglePanel();
    $("text").focus();
  };
  window.onhashchange = open;
  open();
}

$("show-threads").onclick = () => togglePanel("threads");
$("show-details").onclick = () => togglePanel("details");
$("lists").onclick = (event) => {
  if (event.target.closest("a")) closePanels();
};
document.onkeydown = (event) => {
  const panel = document.querySelector(".open");
  if (event.key !== "Escape" || !panel || document.querySelector("dialog[open]")) return;
  togglePanel();
  $(`show-${panel.id}`).focus();
};
setUpTheme();
setUpSignIn();
const about = await fetchAbout();
if (about) start(about);
