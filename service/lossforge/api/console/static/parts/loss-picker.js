// Choosing a loss and its parameters, beside its curves.

import { fill, h } from "./dom.js";
import { lossCurves } from "./loss-curves.js";
import { field } from "./widgets.js";

const TASKS = { binary: "Two classes", regression: "A number", multiclass: "More classes" };
const PLAIN = { binary: "logistic", regression: "squared", multiclass: "softmax" };
const EXAMPLES = { binary: "-where(y > 0, k, 1) * log(pt)", regression: "where(y > z, k, 1) * (y - z)**2" };
const UNSLID = ["class_weights", "fitted", "order", "cuts", "baseline"];

const prose = (text) => text.split("`").map((part, at) => (at % 2 ? h("code", {}, part) : part));

// A number, numbers with commas between them, JSON, or else the text itself.
function parse(text) {
  const numbers = text.split(",").map((part) => (part.trim() ? Number(part) : NaN));
  if (numbers.every(Number.isFinite)) return numbers.length > 1 ? numbers : numbers[0];
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

// Bounded parameters get an even slider, and weights and widths a logarithmic one.
function slider({ name, minimum, maximum, exclusive }, input) {
  const even = minimum != null && maximum != null && maximum - minimum <= 10;
  const step = even ? (maximum - minimum) / 100 : 0.05;
  const [min, max] = even ? [minimum + step * exclusive, maximum - step * exclusive] : [-1, 2];
  const range = h("input", { type: "range", min, max, step, "aria-label": `Slide ${name}` });
  const follow = () => {
    range.value = even ? input.value : Math.log10(input.value);
    range.ariaValueText = input.value;
  };
  input.addEventListener("input", follow);
  range.addEventListener("input", () => {
    range.ariaValueText = input.value = even ? range.value : Number((10 ** range.value).toPrecision(2));
  });
  follow();
  return range;
}

// Gives the field, and a function that reads it as [name, value].
function control(param) {
  const { name, kind, description } = param;
  if (kind === "flag") {
    const box = h("input", { type: "checkbox", checked: param.default });
    return [field(name, box, prose(description)), () => [name, box.checked]];
  }
  const input = h("input", { value: kind === "class_weights" ? "" : param.default, spellcheck: "false" });
  const beside = !UNSLID.includes(kind) && slider(param, input);
  return [
    field(name, input, prose(description), beside),
    () => [name, input.value.trim() ? parse(input.value) : undefined],
  ];
}

function named(loss) {
  const controls = loss.params.map(control);
  const given = () => controls.map(([, read]) => read()).filter(([, value]) => value !== undefined);
  const nodes = [
    h("p", {}, prose(loss.use)),
    loss.punishes && h("p", { class: "quiet small" }, h("strong", {}, "Punishes: "), prose(loss.punishes)),
    h("code", { class: "formula" }, loss.formula),
    controls.map(([element]) => element),
  ];
  return [nodes, () => [loss, { loss: loss.name, params: Object.fromEntries(given()) }]];
}

function ownFormula(task) {
  const formula = h("textarea", { rows: 3, class: "formula", spellcheck: "false" }, EXAMPLES[task]);
  const params = h("input", { value: "k = 4", spellcheck: "false" });
  const predict = h("input", { spellcheck: "false", placeholder: "Worked out from the formula" });
  const nodes = [
    field("Formula", formula, "In y (the label), z (the margin), and your parameters."),
    field("Parameters", params, "As name = number, with commas between them."),
    task !== "binary" && field("Prediction", predict, "What to serve, in z: for example exp(z)."),
  ];
  const read = () => {
    const pairs = params.value
      .split(",")
      .filter((pair) => pair.trim())
      .map((pair) => pair.split("="));
    const values = Object.fromEntries(pairs.map(([name, value]) => [name.trim(), parse(value?.trim() || "?")]));
    const served = predict.value.trim() ? { predict: predict.value } : {};
    return [
      { task, link: "formula", params: [] },
      { formula: formula.value, task, params: values, ...served },
    ];
  };
  return [nodes, read];
}

export function lossPicker(losses, signal) {
  const curves = lossCurves(signal);
  const tasks = h("div", { class: "segments", role: "radiogroup", "aria-label": "What is predicted" });
  const choices = h("div", { class: "chips", role: "radiogroup", "aria-label": "Loss" });
  const settings = h("div", { class: "stack", oninput: () => curves.show(...read()) });
  let task, read;

  const radio = (name, text, checked, onchange) =>
    h("label", {}, h("input", { type: "radio", class: "unseen", name, checked, onchange }), h("span", {}, text));

  function choose([nodes, reader]) {
    fill(settings, nodes);
    read = reader;
    curves.show(...read());
  }

  function offer(next, first = PLAIN[next]) {
    task = next;
    const fitting = losses.filter((loss) => loss.task === task);
    fill(
      choices,
      fitting.map((loss) => radio("loss", loss.name, loss.name === first, () => choose(named(loss)))),
      task in EXAMPLES && radio("loss", "Your own formula", false, () => choose(ownFormula(task))),
    );
    choose(named(fitting.find((loss) => loss.name === first)));
  }

  function start(next, first) {
    if (next === task) return;
    fill(
      tasks,
      Object.entries(TASKS).map(([each, text]) => radio("task", text, each === next, () => offer(each))),
    );
    offer(next, first);
  }

  const element = h(
    "div",
    { class: "stack" },
    tasks,
    choices,
    h("div", { class: "workbench" }, settings, curves.element),
  );
  return { element, start, task: () => task, objective: () => read()[1] };
}
