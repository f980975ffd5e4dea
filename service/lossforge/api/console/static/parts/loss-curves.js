// A loss and its gradient for one imagined row, as the service evaluates them.

import { send } from "./api.js";
import { chart } from "./chart.js";
import { fill, h } from "./dom.js";
import { failure } from "./widgets.js";

const POINTS = 121;
const ACTUAL = 10;
const SMALL = 3;
const WIDTH = 2;
// One imagined row cannot say what a loss would read from all the labels.
const FROM_LABELS = { cuts: [-1, 1], floor: -1e30, ceiling: 1e30, whole: 0, logs: 0, shift: 0 };
const spaced = (low, high) => Array.from({ length: POINTS }, (_, at) => low + ((high - low) * at) / (POINTS - 1));

// What to evaluate: each of `rows` is a [name, label] to try at every margin.
function scene({ task, link, margins: names = ["z"], labels = "" }) {
  const xs = spaced(-6, 6);
  if (task === "binary") {
    const rows = [
      ["Positive row", 1],
      ["Negative row", 0],
    ];
    return { across: "Margin", xs, margins: xs, rows, about: "A margin above 0 calls the row positive." };
  }
  if (link === "ordered") {
    const about = "For a row of the middle one of three classes, which are cut at -1 and 1, with s = 0.";
    return { across: "Margin m", xs, margins: xs.map((x) => [x, 0]), rows: [["Middle class", 1]], about };
  }
  if (task === "multiclass") {
    const about = "Three classes of equal weight. The true class's margin varies, and the others are 0.";
    return { across: "Margin", xs, margins: xs.map((x) => [x, 0, 0]), rows: [["True class", 0]], about };
  }
  if (link === "formula" || link === "distribution") {
    // The margin may be the value itself or its logarithm, so the value is small enough to show both.
    const actual = labels.startsWith("shares") ? 0.5 : SMALL;
    const [first, ...others] = names;
    const near = spaced(-SMALL, 2 * SMALL);
    const about = `For a row whose actual value is ${actual}${others.map((name) => `, with ${name} = 0`).join("")}.`;
    const margins = others.length ? near.map((x) => [x, ...others.map(() => 0)]) : near;
    return { across: `Margin ${first}`, xs: near, margins, rows: [["Value", actual]], about };
  }
  const actual = ACTUAL;
  const predictions = link === "identity" ? spaced(0, 2 * actual) : spaced(0.1 * actual, 1.9 * actual);
  const toMargin = { identity: (x) => x, log: Math.log }[link];
  const about = `For a row whose actual value is ${actual}. Left of that, the prediction is too low.`;
  return {
    across: "Prediction",
    xs: predictions,
    margins: predictions.map(toMargin),
    rows: [["Value", actual]],
    about,
  };
}

// Settings that need the data get a stand-in, which the caption names.
function drawable(loss, params) {
  const notes = [];
  params = { ...params };
  for (const { name, kind } of loss.params) {
    if (kind === "class_weights" || kind === "order") delete params[name];
    if (name in FROM_LABELS && (kind === "cuts" || kind === "fitted")) params[name] = FROM_LABELS[name];
    const standIn = {
      width: (params[name] ?? "auto") === "auto" && WIDTH,
      number_or_column: typeof params[name] === "string" && 1,
    }[kind];
    if (standIn) notes.push(`Drawn with ${name} = ${(params[name] = standIn)}.`);
  }
  return [params, notes];
}

export function lossCurves(signal) {
  const charts = [chart("Loss", signal), chart("Gradient", signal)];
  const pair = h(
    "div",
    { class: "charts" },
    charts.map(({ element }) => element),
  );
  const caption = h("div", { class: "quiet small" });
  let wanted, running;

  async function draw([loss, objective]) {
    const { across, xs, margins, rows, about } = scene(loss);
    const [params, notes] = drawable(loss, objective.params);
    const label = rows.flatMap(([, value]) => xs.map(() => value));
    const query = { objective: { ...objective, params }, label, margin: rows.flatMap(() => margins) };
    const values = await send("POST", "v1/losses/evaluate", query, signal);
    const lines = (all) => rows.map(([name], at) => [name, all.slice(at * POINTS, (at + 1) * POINTS)]);
    const levels = loss.task === "regression" && Array.isArray(params.level) && params.level.toSorted((a, b) => a - b);
    const output = (at) => values.gradient.map((slopes) => (Array.isArray(slopes) ? slopes[at] : slopes));
    charts[0].draw(across, xs, lines(values.loss));
    charts[1].draw(across, xs, levels ? levels.map((level, at) => [`Level ${level}`, output(at)]) : lines(output(0)));
    fill(caption, [about, ...notes].join(" "));
  }

  // One request at a time, always for the latest settings, however fast a slider moves.
  async function show(loss, objective) {
    wanted = [loss, objective];
    if (running) return;
    for (running = true; wanted;) {
      const next = wanted;
      wanted = null;
      try {
        await draw(next);
        pair.classList.remove("stale");
      } catch (error) {
        pair.classList.add("stale");
        fill(caption, failure(error));
      }
    }
    running = false;
  }

  return { element: h("div", { class: "stack curves" }, pair, caption), show };
}
