import { sendFile } from "../parts/api.js";
import { path } from "../parts/dom.js";
import { card, dropZone, empty, heading, link, listing } from "../parts/widgets.js";
import { bytes, number, time } from "../parts/words.js";

const COLUMNS = [
  ["File", ({ id, filename }) => link(path`#/data/${id}`, filename ?? id)],
  ["Rows", ({ rows }) => number(rows), "number"],
  ["Columns", (dataset) => number(dataset.column_count), "number"],
  ["Size", (dataset) => bytes(dataset.bytes), "number"],
  ["Uploaded", (dataset) => time(dataset.created_at), "number quiet"],
];

export default async function datasets({ signal }) {
  async function upload(file, onProgress) {
    const { response } = await sendFile("v1/datasets", file, [], onProgress, signal);
    location.hash = path`#/data/${JSON.parse(await response.text()).id}`;
  }

  const stored = await listing("Data sets", COLUMNS, "v1/datasets", signal);
  return [
    heading("Data", "Start with a table that has a column to predict."),
    dropZone("Drop a file here, or choose one", upload),
    card("Data sets", stored ?? empty("No data yet", "What you upload is listed here, ready to train on.")),
  ];
}
