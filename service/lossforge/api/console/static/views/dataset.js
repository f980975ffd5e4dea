import { get } from "../parts/api.js";
import { path } from "../parts/dom.js";
import { badge, card, heading, link, table, warnings } from "../parts/widgets.js";
import { bytes, count, number } from "../parts/words.js";

export default async function dataset({ args: [id], signal }) {
  const found = await get(path`v1/datasets/${id}`, signal);
  const share = (missing) => (missing ? `${number(missing)} (${((100 * missing) / found.rows).toFixed(1)}%)` : "0");
  const columns = [
    ["Column", ({ name }) => name, "name"],
    ["Type", ({ type }) => badge(type, type)],
    ["Missing", ({ missing }) => share(missing), "number"],
    ["Distinct", ({ distinct }) => number(distinct), "number"],
  ];
  const facts = [count(found.rows, "row"), count(found.column_count, "column"), bytes(found.bytes), found.id];
  return [
    heading(
      found.filename ?? "Data set",
      facts.join(" · "),
      link(path`#/data/${id}/train`, "Train a model", "button primary"),
    ),
    warnings(found.warnings),
    card("Columns", table("Columns", columns, found.columns)),
  ];
}
