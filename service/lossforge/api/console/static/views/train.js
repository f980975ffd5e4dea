import { get, send } from "../parts/api.js";
import { fill, h, path } from "../parts/dom.js";
import { lossPicker } from "../parts/loss-picker.js";
import { attempt, badge, card, field, heading, link, select, table } from "../parts/widgets.js";
import { count } from "../parts/words.js";

const ROLES = [
  ["feature", "Feature"],
  ["categorical", "Feature, as categories"],
  ["ignore", "Ignore"],
  ["id", "Id"],
  ["weight", "Weight"],
  ["exposure", "Exposure"],
  ["offset", "Offset"],
];
const ONE_COLUMN = ["weight", "exposure", "offset"];

function taskOf({ type, distinct }) {
  if (distinct === 2) return "binary";
  return type === "categorical" ? "multiclass" : "regression";
}

function columnRoles(dataset, target) {
  const isId = ({ type, distinct }) => type === "categorical" && distinct === dataset.rows;
  const roles = new Map(dataset.columns.map((column) => [column.name, isId(column) ? "id" : "feature"]));
  const others = () => dataset.columns.filter(({ name }) => name !== target());
  const [summary, list] = [h("summary"), h("div")];

  function summarise() {
    const special = others().filter(({ name }) => !["feature", "categorical"].includes(roles.get(name)));
    const named = special.slice(0, 5).map(({ name }) => `${name}: ${roles.get(name)}`);
    const words = [count(others().length - special.length, "feature"), ...named, ...(special.length > 5 ? ["…"] : [])];
    fill(summary, "Columns ", h("span", { class: "quiet" }, words.join(" · ")));
  }

  function chooser({ name }) {
    const onchange = (event) => summarise(roles.set(name, event.target.value));
    return select(ROLES, roles.get(name), { "aria-label": `Role of ${name}`, onchange });
  }

  function refresh() {
    const columns = [
      ["Column", ({ name }) => name, "name"],
      ["Type", ({ type }) => badge(type, type)],
      ["Role", chooser],
    ];
    fill(list, table("Column roles", columns, others()));
    summarise();
  }

  function read() {
    const columns = {};
    for (const { name } of others()) {
      const role = roles.get(name);
      if (!ONE_COLUMN.includes(role)) (columns[role] ??= []).push(name);
      else if (role in columns) throw new Error(`Both ${columns[role]} and ${name} are the ${role}. Choose one.`);
      else columns[role] = name;
    }
    delete columns.feature;
    return columns;
  }

  return { element: h("details", { class: "fold" }, summary, list), refresh, read };
}

export default async function train({ args: [id], signal }) {
  const [dataset, losses] = await Promise.all([get(path`v1/datasets/${id}`, signal), get("v1/losses", signal)]);
  const names = dataset.columns.map(({ name }) => name);
  const target = select(names, dataset.detected?.format === "libsvm" ? "label" : names.at(-1), { onchange: follow });
  const name = h("input", { placeholder: "From the target", spellcheck: "false" });
  const positive = h("input", { placeholder: "Automatic" });
  const rounds = h("input", { type: "number", min: 1, placeholder: "Automatic" });
  const trials = h("input", { type: "number", min: 1, placeholder: "None" });
  const compare = h("input", { type: "checkbox" });
  const picker = lossPicker(losses.items, signal);
  const roles = columnRoles(dataset, () => target.value);
  const positiveField = field("Positive class", positive, "As the file spells it.");
  const outcome = h("div");

  function follow() {
    picker.start(taskOf(dataset.columns[target.selectedIndex]));
    roles.refresh();
    onchange();
  }

  function onchange() {
    positiveField.hidden = picker.task() !== "binary";
  }

  const onsubmit = attempt(outcome, async () => {
    const spec = {
      dataset: id,
      target: target.value,
      model: name.value.trim() || undefined,
      objective: { ...picker.objective(), positive: (!positiveField.hidden && positive.value) || undefined },
      columns: roles.read(),
      booster: rounds.value ? { rounds: rounds.valueAsNumber } : undefined,
      tune: trials.value ? { trials: trials.valueAsNumber } : undefined,
      compare: compare.checked,
    };
    location.hash = path`#/jobs/${(await send("POST", "v1/jobs", spec, signal)).id}`;
  });

  follow();
  return [
    heading("Train a model", [link(path`#/data/${id}`, dataset.filename ?? id), ` · ${count(dataset.rows, "row")}`]),
    h(
      "form",
      { class: "view", onsubmit, onchange },
      card(
        null,
        h("div", { class: "fields" }, field("Target", target), field("Model name", name), positiveField),
        roles.element,
      ),
      card(null, picker.element),
      card(
        null,
        h(
          "div",
          { class: "fields" },
          field("Most rounds", rounds, "Training stops sooner when held-out rows stop improving."),
          field("Tuning trials", trials, "Search for the best settings first."),
          field("Compare with the plain loss", compare, "The report then says whether this loss helped."),
        ),
        outcome,
        h("div", { class: "row" }, h("button", { class: "primary" }, "Start training")),
      ),
    ),
  ];
}
