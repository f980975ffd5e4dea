// Shows the view that the address names. A view is `async ({ args, signal }) => nodes`; `signal` aborts when it is left.

import { session } from "./parts/api.js";
import { h } from "./parts/dom.js";
import { failure, heading, loading } from "./parts/widgets.js";
import dataset from "./views/dataset.js";
import datasets from "./views/datasets.js";
import job from "./views/job.js";
import jobs from "./views/jobs.js";
import losses from "./views/losses.js";
import model from "./views/model.js";
import models from "./views/models.js";
import signIn from "./views/sign-in.js";
import train from "./views/train.js";

// For each section, the views for an address with no further part, with one, and with two.
const SECTIONS = new Map([
  ["data", [datasets, dataset, train]],
  ["losses", [losses]],
  ["jobs", [jobs, job]],
  ["models", [models, model, model]],
]);

const main = document.querySelector("main");
const nav = document.querySelector("nav");
const signOut = document.querySelector("#sign-out");
let visit;

async function show() {
  visit?.abort();
  const { signal } = (visit = new AbortController());
  const [first, ...rest] = location.hash.split("/").slice(1);
  const section = first || "data";
  nav.hidden = signOut.hidden = !session.key;
  for (const link of nav.children) link.ariaCurrent = link.hash === `#/${section}` ? "page" : null;
  main.replaceChildren(loading());
  let content;
  try {
    const view = session.key ? SECTIONS.get(section)?.[rest.length] : signIn;
    if (!view) throw new Error("There is no such page.");
    content = await view({ args: rest.map(decodeURIComponent), signal });
  } catch (error) {
    content = [heading("This page could not be shown"), failure(error), h("button", { onclick: show }, "Try again")];
  }
  if (signal.aborted) return;
  main.replaceChildren(h("div", { class: "view" }, content));
  document.title = `${main.querySelector("h1").textContent} · Lossforge`;
  scrollTo(0, 0);
  (main.querySelector("[data-first]") ?? main).focus({ preventScroll: true });
}

signOut.addEventListener("click", () => session.end());
session.addEventListener("change", show);
addEventListener("hashchange", show);
// A file dropped beside a drop zone would otherwise replace the page.
for (const type of ["dragover", "drop"]) addEventListener(type, (event) => event.preventDefault());
show();
