// The files in a thread's messages. They are fetched with the caller's token, which a plain link could not send.
import { explain, fetchFile } from "./api.js";
import { $, button, element, inBytes, setText } from "./dom.js";

const RELEASE_AFTER = 60_000;

export function fileList(thread, files = []) {
  const draw = (file) => (file.url ? link(file) : file.id && file.isImage ? picture(thread, file) : chip(thread, file));
  return files.length > 0 && element("div", { className: "files" }, ...files.map(draw));
}

// A file that is elsewhere is never fetched.
function link({ name, url }) {
  if (!/^https?:\/\//i.test(url)) return element("span", { className: "file" }, name);
  return element("a", { className: "file", href: url, target: "_blank", rel: "noopener noreferrer", title: url }, name);
}

function chip(thread, file) {
  const parts = [element("bdi", {}, file.name), ` (${inBytes(file.size)})`];
  if (!file.id) return element("span", { className: "file" }, ...parts); // it is still on its way
  const made = button("", () => save(thread, file), "file");
  made.append(...parts);
  return Object.assign(made, { ariaLabel: `Download ${file.name}` });
}

function picture(thread, file) {
  const image = element("img", { alt: file.name });
  const made = button(image, () => enlarge(thread, file, image), "picture");
  image.onerror = () => made.replaceWith(chip(thread, file));
  fetchFile(thread, file.id).then((blob) => void (image.src = URL.createObjectURL(blob)), image.onerror);
  return Object.assign(made, { title: file.name });
}

function enlarge(thread, file, { src }) {
  Object.assign($("viewer-image"), { src, alt: file.name });
  $("viewer-save").onclick = () => save(thread, file);
  $("viewer-close").onclick = () => $("viewer").close();
  $("viewer").showModal();
}

// A blob's address has our origin, so it gets a type that no browser opens as a page.
async function save(thread, { id, name }) {
  try {
    const href = URL.createObjectURL(new Blob([await fetchFile(thread, id)], { type: "application/octet-stream" }));
    element("a", { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), RELEASE_AFTER);
  } catch (refusal) {
    setText($("problem"), `${name} could not be downloaded. ${explain(refusal)}`);
  }
}
