import { get } from "../parts/api.js";
import { fill, h, path } from "../parts/dom.js";
import { card, empty, field } from "../parts/widgets.js";
import { number } from "../parts/words.js";

const OPEN_DEPTH = 3;
const LEVELS_SHOWN = 6;
const EITHER = new Intl.ListFormat("en", { type: "disjunction" });

function question(node, version) {
  const name = h("strong", {}, node.feature);
  if (node.left_levels) {
    const more = node.left_levels.length - LEVELS_SHOWN;
    const levels = node.left_levels.slice(0, LEVELS_SHOWN).map((level) => `“${level}”`);
    if (more > 0) levels.push(`${number(more)} more`);
    return [name, ` is ${EITHER.format(levels) || "missing"}`];
  }
  const coded = version.features.find((feature) => feature.name === node.feature)?.type === "categorical";
  return [name, node.part ? ` (${node.part})` : coded && " (encoded)", ` < ${Number(node.threshold.toPrecision(7))}`];
}

function branch(node, answer, depth, version) {
  const side = answer && h("span", { class: "side" }, answer);
  const cover = `cover ${number(node.cover)}`;
  if ("value" in node) {
    const value = h(
      "span",
      { class: `leaf ${node.value < 0 ? "down" : "up"}` },
      (node.value > 0 ? "+" : "") + number(node.value),
    );
    return h("li", {}, h("div", { class: "node" }, side, value, h("small", {}, cover)));
  }
  const facts = `gain ${number(node.gain)} · ${cover} · missing: ${node.missing === "left" ? "yes" : "no"}`;
  const summary = h("summary", { class: "node" }, side, h("span", {}, question(node, version)), h("small", {}, facts));
  const children = h("ul");
  // A deep tree has too many nodes to make before they are asked for.
  const grow = () =>
    children.firstChild ||
    fill(children, branch(node.left, "yes", depth + 1, version), branch(node.right, "no", depth + 1, version));
  if (depth < OPEN_DEPTH) grow();
  return h("li", {}, h("details", { open: depth < OPEN_DEPTH, ontoggle: grow }, summary, children));
}

export default async function trees(version, signal) {
  const { trees: all } = await get(path`v1/models/${version.ref}/trees`, signal);
  if (!all.length) return card(null, empty("No trees", "This version predicts its starting value for every row."));
  const names = version.margins.length ? version.margins : version.outputs.map(({ name }) => name);
  const outputs = names.length > 1 && names;
  const [drawing, about] = [h("ul", { class: "tree" }), h("p", { class: "quiet" })];
  const chosen = h("input", { type: "number", min: 1, max: all.length, value: 1, oninput: draw });

  function draw() {
    const tree = all[chosen.valueAsNumber - 1];
    if (!tree) return;
    fill(
      about,
      `Each row falls into one leaf, whose value adds to its margin${outputs ? ` for ${outputs[tree.output]}` : ""}.`,
    );
    fill(drawing, branch(tree, null, 0, version));
  }

  draw();
  return card(
    null,
    h("div", { class: "fields" }, field(`Tree (1 to ${number(all.length)})`, chosen)),
    about,
    h("div", { class: "scroll" }, drawing),
  );
}
