import { path } from "../parts/dom.js";
import { badge, card, empty, heading, link, listing } from "../parts/widgets.js";
import { sentence, time } from "../parts/words.js";

const COLUMNS = [
  ["Job", ({ id, kind, spec }) => link(path`#/jobs/${id}`, `${sentence(kind)} ${spec.model}`)],
  ["Loss", ({ spec }) => spec.objective && (spec.objective.loss ?? "A formula")],
  ["State", ({ state }) => badge(state, state)],
  ["Submitted", (job) => time(job.created_at), "number quiet"],
];

export default async function jobs({ signal }) {
  const all = await listing("Jobs", COLUMNS, "v1/jobs", signal);
  const none = empty("No jobs yet", "Training a model starts one.", link("#/data", "Choose data", "button"));
  return [heading("Jobs", "Newest first."), card(null, all ?? none)];
}
