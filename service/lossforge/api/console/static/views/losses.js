import { get } from "../parts/api.js";
import { lossPicker } from "../parts/loss-picker.js";
import { card, heading } from "../parts/widgets.js";

export default async function losses({ signal }) {
  const picker = lossPicker((await get("v1/losses", signal)).items, signal);
  picker.start("binary", "focal");
  return [heading("Losses", "What each one punishes, and how its parameters change that."), card(null, picker.element)];
}
