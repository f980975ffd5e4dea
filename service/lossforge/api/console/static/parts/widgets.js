// The pieces that several views are made of.

import { get } from "./api.js";
import { fill, h } from "./dom.js";
import { count } from "./words.js";

const ROWS_AT_ONCE = 100;
let fields = 0;

export const loading = (text = "Loading…") => h("p", { class: "loading", role: "status" }, text);
export const failure = (error) => h("p", { class: "notice bad", role: "alert" }, error.message);
export const warnings = (messages) => messages.map((message) => h("p", { class: "notice warning" }, message));
export const badge = (text, kind = "") => h("span", { class: `badge ${kind}` }, text);
export const link = (href, text, kind) => h("a", { href, class: kind }, text);
export const card = (title, ...content) => h("section", { class: "card" }, title && h("h2", {}, title), content);

export function heading(title, about, ...actions) {
  const words = h("div", {}, h("h1", {}, title), about && h("p", { class: "quiet" }, about));
  return h("header", { class: "heading" }, words, h("div", { class: "row" }, actions));
}

export function empty(title, advice, action) {
  return h("div", { class: "empty" }, h("strong", {}, title), h("p", { class: "quiet" }, advice), action);
}

export function field(label, control, hint, beside) {
  const id = (control.id = `field-${++fields}`);
  if (hint) control.setAttribute("aria-describedby", `${id}-hint`);
  return h(
    "div",
    { class: control.type === "checkbox" ? "field tick" : "field" },
    h("label", { for: id }, label),
    beside ? h("div", { class: "pair" }, control, beside) : control,
    hint && h("small", { id: `${id}-hint` }, hint),
  );
}

export function select(options, chosen, attributes = {}) {
  const entries = options.map((option) => (Array.isArray(option) ? option : [option, option]));
  return h(
    "select",
    attributes,
    entries.map(([value, text]) => h("option", { value, selected: value === chosen }, text)),
  );
}

// A handler that runs `work` once at a time, and shows in `outcome` what it returns or why it failed.
export function attempt(outcome, work) {
  let busy = false;
  return async (event) => {
    event.preventDefault();
    if (busy) return;
    const button = event.submitter ?? event.currentTarget;
    button.ariaBusy = busy = true;
    fill(outcome);
    try {
      fill(outcome, await work());
    } catch (error) {
      fill(outcome, failure(error)).scrollIntoView({ block: "nearest" });
    }
    button.ariaBusy = busy = false;
  };
}

// `columns` are [heading, item => cell, class]. `more` gives further items, and whether any are left after them.
function grid(label, columns, items, more) {
  const row = (item) =>
    h(
      "tr",
      {},
      columns.map(([, cell, kind]) => h("td", { class: kind }, cell(item))),
    );
  const head = h(
    "tr",
    {},
    columns.map(([title, , kind]) => h("th", { scope: "col", class: kind }, title)),
  );
  const body = h("tbody", {}, items.map(row));
  const outcome = h("div");
  const extend = attempt(outcome, async () => {
    const [further, left] = await more();
    body.append(...further.map(row));
    button.hidden = !left;
  });
  const button = h("button", { type: "button", class: "more", hidden: !more, onclick: extend }, "Show more");
  const whole = h("table", {}, h("thead", {}, head), body);
  return [h("div", { class: "scroll", role: "region", "aria-label": label, tabindex: 0 }, whole), outcome, button];
}

export function table(label, columns, items) {
  let shown = ROWS_AT_ONCE;
  const more = () => [items.slice(shown, (shown += ROWS_AT_ONCE)), shown < items.length];
  return grid(label, columns, items.slice(0, shown), items.length > shown && more);
}

// A table of one of the API's paged lists, or null if that is empty.
export async function listing(label, columns, address, signal) {
  let page = await get(address, signal);
  const more = async () => {
    page = await get(`${address}?${new URLSearchParams({ cursor: page.next })}`, signal);
    return [page.items, page.next];
  };
  return page.items.length ? grid(label, columns, page.items, page.next && more) : null;
}

// `take(file, onProgress)` sends the file, and returns what to show.
export function dropZone(prompt, take) {
  const outcome = h("div", { class: "stack" });
  const input = h("input", { type: "file", class: "unseen", onchange: () => start([...input.files]) });
  const formats = "CSV, Parquet, Arrow, JSON, Excel or libsvm, packed or not";
  const zone = h("label", { class: "drop" }, input, h("strong", {}, prompt), h("span", { class: "quiet" }, formats));
  zone.addEventListener("dragover", () => zone.classList.add("over"));
  zone.addEventListener("dragleave", () => zone.classList.remove("over"));
  zone.addEventListener("drop", (event) => start([...event.dataTransfer.files]));

  async function start(files) {
    zone.classList.remove("over");
    if (!files.length || input.disabled) return;
    const words = h("span", { role: "status" }, `Sending ${files[0].name}…`);
    const bar = h("progress", { "aria-label": "Upload" });
    fill(outcome, h("div", { class: "meter" }, words, bar));
    input.disabled = true;
    try {
      if (files.length > 1) throw new Error(`That is ${count(files.length, "file")}. Drop one at a time.`);
      const onProgress = (share) => {
        if (share < 1) return (bar.value = share);
        bar.removeAttribute("value");
        fill(words, `Reading ${files[0].name}…`);
      };
      fill(outcome, await take(files[0], onProgress));
    } catch (error) {
      fill(outcome, failure(error));
    }
    Object.assign(input, { disabled: false, value: "" });
  }

  return [zone, outcome];
}
