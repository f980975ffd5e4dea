// How numbers and names read.

const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const DIGITS = new Intl.NumberFormat("en", { maximumSignificantDigits: 4 });
const TIME = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

export function number(value) {
  if (value == null) return "n/a";
  const size = Math.abs(value);
  const text =
    size && (size < 1e-4 || size >= 1e12) ? value.toExponential(2) : (size < 1e4 ? DIGITS : WHOLE).format(value + 0);
  return text.replace("-", "−");
}

export const count = (amount, noun) => `${number(amount)} ${noun}${amount === 1 ? "" : "s"}`;
export const time = (text) => TIME.format(new Date(text));
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export function bytes(amount) {
  const power = Math.min(3, Math.floor(Math.log10(amount || 1) / 3));
  return `${(amount / 1000 ** power).toFixed(power ? 1 : 0)} ${["B", "kB", "MB", "GB"][power]}`;
}

const INITIALS = /\b(auc|pr|ks|mae|rmse|mape|r2|f1)\b/g;
export const metricName = (name) => sentence(name.replaceAll("_", " ").replace(INITIALS, (word) => word.toUpperCase()));

// Figures that mean the same whatever the loss.
export const COMMON_METRICS = {
  regression: ["mae", "rmse", "r2"],
  binary: ["auc", "log_loss", "error"],
  multiclass: ["error", "log_loss"],
};

export function figures({ task, metrics }) {
  return COMMON_METRICS[task]
    .slice(0, 2)
    .map((name) => `${metricName(name)} ${number(metrics[name])}`)
    .join(" · ");
}

export function lossName({ loss, formula, params } = {}) {
  const settings = Object.entries(params ?? {}).map(([name, value]) => `${name} = ${JSON.stringify(value)}`);
  return `${loss ?? formula}${settings.length ? ` (${settings.join(", ")})` : ""}`;
}
