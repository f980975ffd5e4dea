import { events, get, request, send } from "../parts/api.js";
import { chart } from "../parts/chart.js";
import { fill, h, path, save } from "../parts/dom.js";
import { attempt, badge, card, failure, heading, link, table, warnings } from "../parts/widgets.js";
import { COMMON_METRICS, lossName, metricName, number, sentence } from "../parts/words.js";

const STAGES = {
  tune: "Tuning: trial",
  train: "Training: round",
  blend: "Training a model to blend in: round",
  confirm: "Checking the best trial on a new split: round",
  retry: "Trying another way: round",
  refit: "Training again on all rows: round",
  calibrate: "Calibrating: round",
  compare: "Training the plain loss: round",
  score: "Scoring: row",
};
const ended = ({ state }) => !["queued", "running"].includes(state);

function learningCurve(signal) {
  const { element, draw } = chart("Loss after each round", signal, { whole: true });
  const box = card(null, element);
  let rounds = [];
  let due = false;

  function redraw() {
    due = box.hidden = false;
    const line = (rows) => rounds.map(({ metrics }) => metrics[rows]?.loss ?? null);
    const lines = [
      ["Held-out rows", line("validation")],
      ["Training rows", line("train")],
    ];
    draw(
      "Round",
      rounds.map(({ round }) => round),
      lines.filter(([, values]) => values.some((value) => value !== null)),
    );
  }

  function add(progress) {
    // A job that another worker takes over goes back to its last checkpoint.
    if (rounds.at(-1)?.round >= progress.round) rounds = rounds.filter(({ round }) => round < progress.round);
    rounds.push(progress);
    if (!due) requestAnimationFrame(redraw);
    due = true;
  }

  box.hidden = true;
  return { element: box, add };
}

function outcomeOf({ id, kind, spec, result }, signal) {
  const ref = `${result.model}@${result.version}`;
  if (kind === "score") {
    const outcome = h("div");
    const download = async () =>
      save(await (await request(path`v1/jobs/${id}/output`)).blob(), `${id}.${spec.format ?? "csv"}`, signal);
    return [
      h(
        "div",
        { class: "row" },
        h("button", { class: "primary", onclick: attempt(outcome, download) }, "Download the predictions"),
      ),
      outcome,
    ];
  }
  if (kind === "drift") {
    const columns = [
      ["Column", ({ name }) => name, "name"],
      ["PSI", ({ psi }) => number(psi), "number"],
      ["Shift", ({ level }) => badge(level)],
    ];
    return table("Drift", columns, [result.score, ...result.features]);
  }
  const task = ["binary", "regression", "multiclass"].find((each) => COMMON_METRICS[each][0] in result.metrics);
  const tile = (name) => h("div", {}, h("dt", {}, metricName(name)), h("dd", {}, number(result.metrics[name])));
  const shown = result.headline ?? ["loss", ...(COMMON_METRICS[task] ?? [])];
  return [
    h("dl", { class: "tiles" }, shown.map(tile)),
    kind === "train" &&
      h(
        "div",
        { class: "row" },
        link(path`#/models/${ref}`, "Read the report", "button primary"),
        link(path`#/models/${ref}/score`, "Score a file", "button"),
      ),
  ];
}

export default async function job({ args: [id], signal }) {
  const address = path`v1/jobs/${id}`;
  let current = await get(address, signal);
  const [state, trouble, notices] = [h("span", { role: "status" }), h("div"), h("div", { class: "stack" })];
  const [stage, bar] = [h("span"), h("progress", { "aria-label": "Progress" })];
  const status = card(null);
  const curve = learningCurve(signal);
  const onclick = attempt(trouble, async () => show(await send("POST", `${address}/cancel`, undefined, signal)));
  const cancel = h("button", { onclick }, "Cancel");

  function show(job) {
    current = job;
    cancel.hidden = ended(job);
    fill(state, badge(job.state, job.state));
    fill(notices, warnings(job.warnings));
    if (job.state === "succeeded") {
      const title = job.kind === "train" ? `${job.result.model}@${job.result.version} is ready` : "Result";
      fill(status, h("h2", {}, title), outcomeOf(job, signal));
    } else if (ended(job)) {
      fill(
        status,
        job.state === "failed" ? failure(job.error) : h("p", {}, "The job was cancelled, and made nothing."),
      );
    } else {
      if (job.state === "queued" || !job.progress)
        fill(stage, job.state === "queued" ? "Waiting for a worker…" : "Preparing the data…");
      fill(status, h("div", { class: "meter" }, stage, bar));
    }
  }

  function advance({ stage: name, round, total }) {
    fill(stage, `${STAGES[name] ?? name} ${number(round)} of at most ${number(total)}`);
    bar.value = round / total;
  }

  async function follow() {
    for (let last = "0"; !signal.aborted; await new Promise((resume) => setTimeout(resume, 1000))) {
      try {
        for await (const { id: position, type, data } of events(`${address}/events`, last, signal)) {
          if (type === "round") advance(data);
          else if (!ended(current)) show(await get(address, signal));
          if (data.stage === "train") curve.add(data);
          last = position;
          fill(trouble);
        }
        if (ended(current)) return;
      } catch (error) {
        if (error.status < 429) return fill(trouble, failure(error));
        fill(trouble, warnings(["The connection to the service is lost. Trying again…"]));
      }
    }
  }

  show(current);
  follow();
  const { kind, spec } = current;
  const about = spec.objective ? `${spec.target} · ${lossName(spec.objective)}` : id;
  return [heading(`${sentence(kind)} ${spec.model}`, about, state, cancel), trouble, status, curve.element, notices];
}
