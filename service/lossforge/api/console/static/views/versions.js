import { get, send } from "../parts/api.js";
import { chart } from "../parts/chart.js";
import { fill, h, path } from "../parts/dom.js";
import { attempt, badge, card, empty, failure, field, link, select, table, warnings } from "../parts/widgets.js";
import { figures, lossName, metricName, number, time } from "../parts/words.js";

const COLUMNS = [
  ["Version", ({ model, version }) => link(path`#/models/${model}@${version}`, `${model}@${version}`), "whole"],
  ["Loss", ({ loss }) => loss ?? "A formula"],
  ["Figures", figures, "whole"],
  [
    "Aliases",
    ({ aliases }) =>
      h(
        "span",
        { class: "row" },
        aliases.map((alias) => badge(alias, "alias")),
      ),
  ],
  ["Trained", (version) => time(version.created_at), "number quiet"],
];

async function everyVersion(model, signal) {
  const all = [];
  for (let page = {}; page.next !== null; all.push(...page.items)) {
    page = await get(path`v1/models/${model}/versions?limit=1000` + (page.next ? `&cursor=${page.next}` : ""), signal);
  }
  return all;
}

const versionSelect = (all, chosen) =>
  select(
    all.map(({ version }) => [version, `Version ${version}`]),
    chosen,
  );

function differences(a, b) {
  const losses = [a, b].map(({ spec }) => lossName(spec.objective));
  const rows = (version) =>
    JSON.stringify([
      version.provenance.data_sha256,
      version.target.name,
      version.metrics_rows,
      version.provenance.seed,
    ]);
  const change = (from, to) => (from == null || to == null ? "" : (to > from ? "+" : "") + number(to - from));
  // Two different losses' own values are on different scales.
  const shared = Object.keys(a.metrics).filter(
    (name) => name in b.metrics && (name !== "loss" || losses[0] === losses[1]),
  );
  const lines = [
    ["Rounds", a.rounds, b.rounds],
    ["Features", a.features.length, b.features.length],
    ...shared.map((name) => [metricName(name), a.metrics[name], b.metrics[name]]),
  ];
  const columns = [
    ["Figure", ([name]) => name, "name"],
    [`Version ${a.version}`, ([, value]) => number(value), "number"],
    [`Version ${b.version}`, ([, , value]) => number(value), "number"],
    ["Change", ([, from, to]) => change(from, to), "number quiet"],
  ];
  return [
    [a, b].map(({ version }, at) => h("p", { class: "small" }, h("strong", {}, `Version ${version}: `), losses[at])),
    warnings(rows(a) === rows(b) ? [] : ["These were measured on different rows, so a change may come from the data."]),
    table("Comparison", columns, lines),
  ];
}

function comparison(all, { model, version }, signal) {
  const other = all.find((each) => each.version < version) ?? all.find((each) => each.version !== version);
  const choices = [versionSelect(all, other.version), versionSelect(all, version)];
  const [facts, curves] = [h("div", { class: "stack" }), chart("Held-out error", signal, { whole: true })];
  let asked = 0;

  async function onchange() {
    const mine = ++asked;
    try {
      const pair = await Promise.all(choices.map(({ value }) => get(path`v1/models/${model}@${value}`, signal)));
      if (mine !== asked) return;
      fill(facts, differences(...pair));
      const metric = ["log_loss", "rmse"].find((name) => pair.every((each) => each.curves?.validation[name]));
      curves.element.hidden = !metric;
      if (!metric) return;
      const lines = pair.map((each) => [
        `${metricName(metric)}, version ${each.version}`,
        each.curves.validation[metric],
      ]);
      const rounds = Array.from({ length: Math.max(...lines.map(([, values]) => values.length)) }, (_, at) => at + 1);
      curves.draw("Round", rounds, lines);
    } catch (error) {
      fill(facts, failure(error));
    }
  }

  onchange();
  return [
    h("div", { class: "fields", onchange }, field("Compare", choices[0]), field("With", choices[1])),
    h("div", { class: "charts" }, facts, curves.element),
  ];
}

export default async function versions(current, signal) {
  const { model } = current;
  const all = await everyVersion(model, signal);
  const list = h("div", {}, table("Versions", COLUMNS, all));
  const alias = h("input", { required: true, placeholder: "production", spellcheck: "false" });
  const [to, outcome] = [versionSelect(all, current.version), h("div", { role: "status" })];
  const onsubmit = attempt(outcome, async () => {
    const moved = await send(
      "PUT",
      path`v1/models/${model}/aliases/${alias.value.trim()}`,
      { version: Number(to.value) },
      signal,
    );
    fill(list, table("Versions", COLUMNS, await everyVersion(model, signal)));
    return h("p", { class: "notice good" }, `${model}@${moved.alias} now answers with version ${moved.version}.`);
  });
  const alone = empty("Nothing to compare yet", `Train again under the name ${model} to add a version.`);
  return [
    card(null, list),
    card("Side by side", all.length > 1 ? comparison(all, current, signal) : alone),
    card(
      "Move an alias",
      h("p", { class: "quiet" }, "Callers that name the alias get its new version within two seconds."),
      h(
        "form",
        { class: "fields", onsubmit },
        field("Alias", alias),
        field("Points at", to),
        h("button", { class: "primary" }, "Move alias"),
      ),
      outcome,
    ),
  ];
}
