import { h, path } from "../parts/dom.js";
import { badge, card, empty, heading, link, listing } from "../parts/widgets.js";
import { figures, number, time } from "../parts/words.js";

const COLUMNS = [
  ["Model", ({ name, latest }) => link(path`#/models/${name}@${latest.version}`, name)],
  ["Loss", ({ latest }) => latest.loss ?? "A formula"],
  ["Newest version", ({ latest }) => figures(latest), "whole"],
  [
    "Aliases",
    ({ aliases }) =>
      h(
        "span",
        { class: "row" },
        Object.entries(aliases).map(([name, to]) => badge(`${name} → ${to}`, "alias")),
      ),
  ],
  ["Versions", ({ versions }) => number(versions), "number"],
  ["Trained", ({ latest }) => time(latest.created_at), "number quiet"],
];

export default async function models({ signal }) {
  const all = await listing("Models", COLUMNS, "v1/models", signal);
  const none = empty("No models yet", "Upload a table, and train one on it.", link("#/data", "Choose data", "button"));
  return [heading("Models", "Each training adds a version, which never changes."), card(null, all ?? none)];
}
