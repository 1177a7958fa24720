// Text from users and models reaches the page only through textContent and value, never as HTML.

const DEBOUNCE_MILLISECONDS = 250;
const ALTERNATIVE_COUNT = 3;

const getElement = (id) => document.getElementById(id);
const sourceInput = getElement("source");
const directionSelect = getElement("direction");
const lineList = getElement("lines");

const [languages, settings] = await Promise.all(
  ["languages", "frontend/settings"].map(async (route) => (await fetch(route)).json()),
);
const directions = languages.flatMap((source) =>
  source.targets.map((code) => ({ source, target: languages.find((item) => item.code === code) })),
);
// List items by direction and source line, so that typing keeps open and saved corrections.
const itemCache = new Map();
let latestRequestId = 0;
let debounceTimer;

const getDirection = () => directions[directionSelect.selectedIndex];
const getCacheKey = ({ source, target }, line) => JSON.stringify([source.code, target.code, line]);

function showError(error) {
  getElement("error").textContent = error?.message ?? "";
}

async function postRequest(route, { source, target }, fields) {
  const values = { ...fields, source: source.code, target: target.code, api_key: getElement("key").value };
  const options = { method: "POST" };
  if (fields.file) {
    options.body = new FormData();
    Object.entries(values).forEach(([name, value]) => options.body.append(name, value));
  } else {
    options.headers = { "Content-Type": "application/json" };
    options.body = JSON.stringify(values);
  }
  const response = await fetch(route, options).catch(() => {
    throw new Error("The server cannot be reached.");
  });
  const body = await response.json();
  if (!response.ok) throw new Error(body.error);
  return body;
}

function createItem(direction, line, translation, alternatives, confidence) {
  const item = getElement("line-template").content.firstElementChild.cloneNode(true);
  const find = (selector) => item.querySelector(selector);
  const form = find("form");
  const editor = find("textarea");
  const openEditor = (text) => {
    form.hidden = false;
    editor.value = text;
    editor.focus();
  };
  const closeEditor = () => {
    form.hidden = true;
    find(".correct").focus();
  };

  find(".translation").textContent = translation;
  find(".original").textContent = line;
  find(".original").lang = direction.source.code;
  for (const element of [find(".translation"), find("ul"), editor]) element.lang = direction.target.code;
  find(".low-confidence").hidden = confidence >= settings.lowConfidence;
  find("details").hidden = alternatives.length === 0;
  for (const alternative of alternatives) {
    const button = Object.assign(document.createElement("button"), { type: "button", textContent: alternative });
    button.addEventListener("click", () => openEditor(alternative));
    find("ul").appendChild(document.createElement("li")).append(button);
  }

  find(".correct").addEventListener("click", () => openEditor(find(".translation").textContent));
  find(".cancel").addEventListener("click", closeEditor);
  editor.addEventListener("keydown", (event) => {
    if (event.isComposing) return; // An input method uses Enter and Escape itself.
    if (event.key === "Escape") closeEditor();
    if (event.key === "Enter") {
      event.preventDefault();
      form.requestSubmit();
    }
  });
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const correction = editor.value;
    try {
      await postRequest("suggest", direction, { q: line, s: correction });
    } catch (error) {
      find(".status").textContent = `Not saved. ${error.message}`;
      return;
    }
    find(".translation").textContent = correction;
    find(".low-confidence").hidden = true;
    find(".status").textContent = "Correction saved";
    closeEditor();
  });
  return item;
}

async function translateInput() {
  const requestId = ++latestRequestId;
  const direction = getDirection();
  const lines = sourceInput.value.split("\n").map((line) => line.trim()).filter(Boolean);
  const newLines = [...new Set(lines)].filter((line) => !itemCache.has(getCacheKey(direction, line)));
  try {
    if (newLines.length) {
      const body = await postRequest("translate", direction, { q: newLines, alternatives: ALTERNATIVE_COUNT });
      newLines.forEach((line, index) => {
        const key = getCacheKey(direction, line);
        if (itemCache.has(key)) return;
        const fields = [body.translatedText, body.alternatives, body.confidence].map((list) => list[index]);
        itemCache.set(key, createItem(direction, line, ...fields));
      });
    }
  } catch (error) {
    if (requestId !== latestRequestId) return;
    lineList.replaceChildren();
    showError(error);
    return;
  }
  if (requestId !== latestRequestId) return;
  showError(null);
  // A repeated line is shown once, since an element can have only one position.
  lineList.replaceChildren(...new Set(lines.map((line) => itemCache.get(getCacheKey(direction, line)))));
}

async function translateDocument(file) {
  if (!file) return;
  const status = getElement("document-status");
  status.textContent = `Translating ${file.name}…`;
  try {
    const { translatedFileUrl } = await postRequest("translate_file", getDirection(), { file });
    const name = decodeURIComponent(translatedFileUrl.split("/").pop());
    const link = Object.assign(document.createElement("a"), { href: translatedFileUrl, textContent: `Download ${name}` });
    status.replaceChildren(link);
    link.focus();
  } catch (error) {
    status.textContent = error.message;
  }
  getElement("file").value = "";
}

function applyDirection() {
  const { source, target } = getDirection();
  getElement("source-name").textContent = source.name;
  getElement("target-name").textContent = target.name;
  sourceInput.lang = source.code;
  getElement("swap").disabled = findReverseIndex() < 0;
  translateInput();
}

function findReverseIndex() {
  const { source, target } = getDirection();
  return directions.findIndex((item) => item.source === target && item.target === source);
}

directionSelect.append(...directions.map(({ source, target }) => new Option(`${source.name} → ${target.name}`)));
getElement("key-label").hidden = !settings.keyRequired;
getElement("formats").textContent = settings.supportedFilesFormat.join(" ");
getElement("file").accept = settings.supportedFilesFormat.join(",");

directionSelect.addEventListener("change", applyDirection);
getElement("key").addEventListener("change", translateInput);
getElement("file").addEventListener("change", (event) => translateDocument(event.target.files[0]));
getElement("swap").addEventListener("click", () => {
  directionSelect.selectedIndex = findReverseIndex();
  applyDirection();
});
sourceInput.addEventListener("input", () => {
  clearTimeout(debounceTimer);
  debounceTimer = setTimeout(translateInput, DEBOUNCE_MILLISECONDS);
});
for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dragging", type === "dragover");
    if (type === "drop") translateDocument(event.dataTransfer.files[0]);
  });
}
applyDirection();
