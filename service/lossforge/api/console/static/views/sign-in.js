import { request, session } from "../parts/api.js";
import { h } from "../parts/dom.js";
import { attempt, failure, field } from "../parts/widgets.js";

export default function signIn() {
  const key = h("input", { type: "password", required: true, autocomplete: "off", "data-first": true });
  const outcome = h("div", {}, session.ended && failure({ message: session.ended }));
  const onsubmit = attempt(outcome, async () => {
    const secret = key.value.trim();
    if (!/^[ -~]+$/.test(secret)) throw new Error("That holds characters that no key has. Copy it again.");
    await request("v1/models?limit=1", { key: secret });
    session.start(secret);
  });
  return h(
    "form",
    { class: "card sign-in", onsubmit },
    h("h1", {}, "Sign in"),
    h("p", { class: "quiet" }, "Train on the loss your business really has."),
    field("API key", key, [
      "On the service's machine, ",
      h("code", {}, "lossforge key"),
      " prints one. This tab alone keeps it.",
    ]),
    outcome,
    h("button", { class: "primary" }, "Sign in"),
  );
}
