// The figures across chats, for staff.
import { explain, request } from "./api.js";
import { $, setText } from "./dom.js";

export function setUpFigures({ mayReview }) {
  $("show-figures").hidden = !mayReview;
  const report = $("figures-report").attachShadow({ mode: "open" }); // so that its styles and the page's stay apart
  $("figures-close").onclick = () => $("figures").close();
  $("show-figures").onclick = async () => {
    setText($("figures-status"), "Adding up…");
    $("figures").showModal();
    try {
      draw(report, await request("stats/report"));
      setText($("figures-status"), "");
    } catch (refusal) {
      setText($("figures-status"), explain(refusal));
    }
  };
}

// The page's security policy allows no inline style, so the sizes of the bars come as data and are set from here.
function draw(report, { html, style }) {
  const sheet = new CSSStyleSheet();
  sheet.replaceSync(style);
  report.adoptedStyleSheets = [sheet];
  report.replaceChildren(...new DOMParser().parseFromString(html, "text/html").body.childNodes);
  for (const bar of report.querySelectorAll("[data-style]")) bar.style.cssText = bar.dataset.style;
}
