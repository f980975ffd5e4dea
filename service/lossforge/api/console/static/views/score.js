import { sendFile } from "../parts/api.js";
import { blobAddress, h, path } from "../parts/dom.js";
import { card, dropZone, field, select, table, warnings } from "../parts/widgets.js";
import { count, number } from "../parts/words.js";

const PREVIEW_ROWS = 10;
const PREVIEW_BYTES = 2 ** 16;
const NAMES_SHOWN = 30;
const CELL = /("(?:[^"]|"")*"|[^",\n]*)([,\n])/gy;

// The whole rows at the start of the service's own CSV.
function firstRows(text) {
  const rows = [[]];
  for (const [, cell, end] of text.matchAll(CELL)) {
    rows.at(-1).push(cell.startsWith('"') ? cell.slice(1, -1).replaceAll('""', '"') : cell);
    if (end === "\n") rows.push([]);
  }
  return rows.slice(0, -1).slice(0, PREVIEW_ROWS + 1);
}

function meaning({ task, positive, threshold }) {
  if (task !== "binary") return null;
  const label =
    threshold === null
      ? "the loss's own decision, which need not turn at 0.5"
      : `“${positive}” from ${number(threshold)} up`;
  return `The prediction is the probability of “${positive}”. The label is ${label}.`;
}

export default async function score(version, signal) {
  const keep = h("input", { placeholder: "None", spellcheck: "false" });
  const reasons = select([[0, "None"], 1, 2, 3, 4, 5], 0);

  async function take(file, onProgress) {
    const query = [
      ["keep", keep.value],
      ["reasons", reasons.value],
    ];
    const call = await sendFile(path`v1/models/${version.ref}/batch`, file, query, onProgress, signal);
    const [names = [], ...rows] = firstRows(await call.response.slice(0, PREVIEW_BYTES).text());
    const total = Number(call.getResponseHeader("Lossforge-Rows"));
    const download = `${file.name.replace(/(\.\w{1,8}){1,2}$/, "")}-scored.csv`;
    return card(
      null,
      h(
        "div",
        { class: "heading" },
        h("h2", { role: "status" }, `Scored ${count(total, "row")}`),
        h("a", { class: "button primary", href: blobAddress(call.response, signal), download }, "Download CSV"),
      ),
      warnings(JSON.parse(call.getResponseHeader("Lossforge-Warnings") ?? "[]")),
      table(
        "First rows",
        names.map((name, at) => [name, (row) => row[at], "whole"]),
        rows,
      ),
      h(
        "p",
        { class: "quiet small" },
        total > rows.length && `The first ${count(rows.length, "row")}. `,
        meaning(version),
      ),
    );
  }

  const needed = [...version.features, version.exposure, version.offset].filter(Boolean).map(({ name }) => name);
  const listed = needed.slice(0, NAMES_SHOWN).join(", ") + (needed.length > NAMES_SHOWN ? ", …" : "");
  return [
    card(
      null,
      h(
        "p",
        {},
        `The file needs ${count(needed.length, "column")}, in any order: `,
        h("span", { class: "quiet" }, listed),
      ),
      h(
        "div",
        { class: "fields" },
        field("Columns to keep", keep, "Copied beside the predictions. Put commas between them."),
        field("Reasons for each row", reasons, "The columns that moved its prediction most."),
      ),
    ),
    dropZone("Drop a file to score, or choose one", take),
  ];
}
