// The files that are to go with the next message: picked, pasted or dropped.
import { randomId } from "./api.js";
import { $, button, drawList, element, inBytes, setText } from "./dom.js";

export class Attachments {
  #about;
  #byThread = new Map(); // in memory only, since a browser's storage is too small for them
  #thread;

  constructor(about, thread) {
    this.#about = about;
    this.#thread = thread;
    $("attach").onclick = () => $("picker").click();
    $("picker").onchange = () => {
      this.add([...$("picker").files]);
      $("picker").value = "";
    };
    $("text").onpaste = (event) => {
      const { files, types } = event.clipboardData;
      // Cells that are copied from a spreadsheet come as text, and as a picture of that text.
      if (!files.length || (types.includes("text/plain") && types.includes("text/html"))) return;
      event.preventDefault();
      this.add([...files]);
    };
    const hasFiles = (event) => event.dataTransfer?.types.includes("Files");
    document.ondragover = (event) => {
      if (!hasFiles(event)) return;
      event.preventDefault();
      document.body.classList.add("dropping");
    };
    document.ondragleave = (event) => void (event.relatedTarget || document.body.classList.remove("dropping"));
    document.ondrop = (event) => {
      document.body.classList.remove("dropping");
      if (!hasFiles(event)) return;
      event.preventDefault();
      this.add([...event.dataTransfer.files]);
    };
  }

  get files() {
    return this.#byThread.get(this.#thread) ?? [];
  }

  open(thread) {
    this.#thread = thread;
    this.#draw();
  }

  add(files) {
    const problems = files.map((file) => {
      const problem = this.#problemWith(file);
      if (!problem) this.set(this.#thread, [...this.files, Object.assign(file, { key: randomId() })]);
      return problem;
    });
    setText($("problem"), [...new Set(problems.filter(Boolean))].join(" "));
  }

  set(thread, files) {
    this.#byThread.set(thread, files);
    this.#draw();
  }

  giveBack(thread, files) {
    this.set(thread, [...files, ...(this.#byThread.get(thread) ?? [])]);
  }

  #problemWith({ name, size }) {
    const { mostFiles, mostFileBytes, largestFile } = this.#about;
    if (!size) return `${name} is empty.`;
    if (size > largestFile) return `${name} is too large. A file can have ${inBytes(largestFile)}.`;
    if (this.files.length >= mostFiles) return `A message can have ${mostFiles} files. Send the others after it.`;
    const total = this.files.reduce((sum, one) => sum + one.size, size);
    return total > mostFileBytes ? `${name} does not fit: a message’s files can have ${inBytes(mostFileBytes)} in all.` : "";
  }

  #draw() {
    drawList($("attached"), this.files.map(({ key, name, size }) => ({ key, name, size })), ({ key, name, size }) => {
      const remove = button("×", () => {
        this.set(this.#thread, this.files.filter((one) => one.key !== key));
        setText($("problem"), "");
        $("attach").focus();
      });
      remove.ariaLabel = `Remove ${name}`;
      return element("li", {}, element("bdi", {}, name), element("span", { className: "soft" }, inBytes(size)), remove);
    });
  }
}

// A message in AG-UI's content parts. The server judges each file by its content, whatever its type is said to be.
export async function asParts(text, files) {
  const parts = files.map(async (file) => ({
    type: file.type.startsWith("image/") ? "image" : "document",
    source: { type: "data", value: await base64Of(file), mimeType: file.type || "application/octet-stream" },
    metadata: { filename: file.name },
  }));
  return [{ type: "text", text }, ...(await Promise.all(parts))];
}

function base64Of(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.slice(reader.result.lastIndexOf(",") + 1));
    reader.onerror = () => reject(new Error(`${file.name} cannot be read. Attach it again.`));
    reader.readAsDataURL(file);
  });
}
