// A model's Markdown as nodes. Its HTML stays text, and its images become links, so nothing is fetched.
import { element } from "./dom.js";
import DOMPurify from "./vendor/dompurify.js";
import { Marked } from "./vendor/marked.js";

const LONGEST = 100_000; // characters; a longer message stays plain text
const ALLOWED = {
  ALLOWED_TAGS: "p br hr h2 h3 h4 h5 h6 strong em del code pre blockquote ul ol li a table thead tbody tr th td".split(" "),
  ALLOWED_ATTR: ["href", "start", "align"],
  ADD_URI_SAFE_ATTR: ["start", "align"],
  ALLOWED_URI_REGEXP: /^(https?:\/\/|mailto:|tel:|reply:$)/i,
  ALLOW_DATA_ATTR: false,
  ALLOW_ARIA_ATTR: false,
  RETURN_DOM_FRAGMENT: true,
};

const escaped = (text) => text.replace(/[&<>"]/g, (sign) => `&#${sign.charCodeAt(0)};`);
const marked = new Marked({
  breaks: true,
  tokenizer: {
    html() {},
    tag(source) {
      const [raw] = /^<br ?\/?>/i.exec(source) ?? []; // the only way to break a line in a table
      return raw && { type: "br", raw };
    },
  },
  renderer: {
    image: ({ href, text }) => `<a href="${escaped(href)}">${escaped(`Image: ${text || href}`)}</a>`,
    checkbox: ({ checked }) => (checked ? "☑ " : "☐ "),
  },
  walkTokens(token) {
    if (token.type === "heading") token.depth = Math.min(token.depth + 1, 6); // the page has the first level
  },
});

export function markdown(text) {
  const html = text.length <= LONGEST && parsed(text);
  if (!html) return element("div", { className: "plain" }, text);
  const box = element("div", { className: "markdown" }, DOMPurify.sanitize(html, ALLOWED));
  for (const link of box.querySelectorAll("a")) {
    if (/^reply:$/i.test(link.getAttribute("href"))) link.replaceWith(element("span", { className: "choice" }, link.textContent));
    else if (link.hasAttribute("href")) Object.assign(link, { target: "_blank", rel: "noopener noreferrer", title: link.href });
    else link.replaceWith(...link.childNodes);
  }
  // These scroll sideways on a phone, which the keyboard must be able to do too.
  for (const code of box.querySelectorAll("pre")) code.tabIndex = 0;
  for (const table of box.querySelectorAll("table")) {
    const frame = element("div", { className: "table", tabIndex: 0 });
    table.replaceWith(frame);
    frame.append(table);
  }
  return box;
}

function parsed(text) {
  try {
    return marked.parse(text);
  } catch {
    return null; // nested too deeply
  }
}
