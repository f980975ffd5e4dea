// A line chart that follows its box's width and the colour scheme.

import uPlot from "../vendor/uplot/uPlot.esm.js";
import { h } from "./dom.js";
import { number } from "./words.js";

const darkMode = matchMedia("(prefers-color-scheme: dark)");
const colour = (name) => () => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
const STEPS = [1, 10, 100, 1000, 10000].flatMap((size) => [size, 2 * size, 5 * size]);

function axis(options) {
  return {
    stroke: colour("quiet"),
    grid: { stroke: colour("rule"), width: 1 },
    ticks: { show: false },
    font: `12px ${getComputedStyle(document.body).fontFamily}`,
    values: (_, ticks) => ticks.map(number),
    ...options,
  };
}

export function chart(title, signal, { height = 280, whole = false } = {}) {
  const box = h("div", { class: "plot", role: "img" });
  const element = h("figure", {}, h("figcaption", {}, title), box);
  const size = () => ({ width: box.clientWidth || 300, height });
  let plot, drawn;

  const resized = new ResizeObserver(() => plot?.width !== box.clientWidth && plot?.setSize(size()));
  resized.observe(box);
  darkMode.addEventListener("change", () => plot?.redraw(), { signal });
  signal.addEventListener("abort", () => {
    resized.disconnect();
    plot?.destroy();
  });

  // `lines` are [label, values].
  function draw(across, xs, lines) {
    if (signal.aborted) return;
    const data = [xs, ...lines.map(([, values]) => values)];
    const ends = lines.map(([label, values]) => `${label} from ${number(values[0])} to ${number(values.at(-1))}`);
    box.ariaLabel = `${title} by ${across.toLowerCase()}: ${ends.join("; ")}`;
    const labels = JSON.stringify([across, lines.map(([label]) => label)]);
    if (labels === drawn) return plot.setData(data);
    const value = (_, reading) => (reading == null ? "" : number(reading));
    const series = lines.map(([label], at) => ({
      label,
      value,
      stroke: colour(`line-${at % 4}`),
      width: 2,
      points: { show: xs.length === 1 && undefined },
    }));
    plot?.destroy();
    drawn = labels;
    plot = new uPlot(
      {
        ...size(),
        padding: [8, 12, 0, 0],
        pxAlign: false,
        cursor: { y: false, drag: { x: false } },
        legend: { markers: { width: 0, fill: (self, at) => (at ? `var(--line-${(at - 1) % 4})` : null) } },
        scales: { x: { time: false } },
        axes: [axis({ size: 28, ...(whole && { incrs: STEPS }) }), axis({ size: 56 })],
        series: [{ label: across, value }, ...series],
      },
      data,
      box,
    );
  }

  return { element, draw };
}
