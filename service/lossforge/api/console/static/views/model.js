// The frame around one version. Each tab is `async (version, signal) => nodes`.

import { get, request } from "../parts/api.js";
import { fill, h, path, save } from "../parts/dom.js";
import { attempt, failure, heading, loading } from "../parts/widgets.js";
import { count, lossName } from "../parts/words.js";
import report from "./report.js";
import score from "./score.js";
import trees from "./trees.js";
import versions from "./versions.js";

const TABS = new Map([
  ["report", ["Report", report]],
  ["trees", ["Trees", trees]],
  ["versions", ["Versions", versions]],
  ["score", ["Score", score]],
]);

export default async function model({ args: [wanted, tab = "report"], signal }) {
  if (!TABS.has(tab)) throw new Error("There is no such page.");
  const version = await get(path`v1/models/${wanted}`, signal);
  version.ref = `${version.model}@${version.version}`;
  const [outcome, panel] = [h("div"), h("div", { class: "view" }, loading())];
  const onclick = attempt(outcome, async () => {
    const response = await request(path`v1/models/${version.ref}/export`, { signal });
    save(await response.blob(), `${version.model}-${version.version}.lossforge`, signal);
  });
  const links = [...TABS].map(([name, [text]]) =>
    h(
      "a",
      {
        href: path`#/models/${version.ref}/${name}`,
        "aria-current": name === tab && "page",
        "data-first": name === tab,
      },
      text,
    ),
  );
  TABS.get(tab)[1](version, signal)
    .catch(failure)
    .then((content) => fill(panel, content));
  const about = [version.target.name, lossName(version.spec.objective), count(version.rounds, "round")].join(" · ");
  return [
    heading(version.ref, about, h("button", { onclick }, "Export")),
    outcome,
    h("nav", { class: "tabs", "aria-label": "This model" }, links),
    panel,
  ];
}
