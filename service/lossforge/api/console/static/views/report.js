import { request } from "../parts/api.js";
import { blobAddress, h, path } from "../parts/dom.js";

export default async function report({ ref, model, version }, signal) {
  const page = await (
    await request(path`v1/models/${ref}/report`, { headers: { Accept: "text/html" }, signal })
  ).text();
  const address = (html) => blobAddress(new Blob([html], { type: "text/html;charset=utf-8" }), signal);
  // The frame inherits the console's ban on inline styles, so the page's sheet is handed to it from here.
  const [before, styles, after] = page.split(/<\/?style>/);

  function onload() {
    const sheet = new frame.contentWindow.CSSStyleSheet();
    const { documentElement, body } = frame.contentDocument;
    sheet.replaceSync(styles);
    frame.contentDocument.adoptedStyleSheets = [sheet];
    const fit = () => (frame.style.height = `${documentElement.offsetHeight + 2}px`);
    const resized = new ResizeObserver(() => requestAnimationFrame(fit));
    resized.observe(body);
    signal.addEventListener("abort", () => resized.disconnect());
    fit();
    frame.classList.add("ready");
  }

  // No script runs in the sandbox.
  const frame = h("iframe", { title: "Report", sandbox: "allow-same-origin", src: address(before + after), onload });
  const download = h(
    "a",
    { class: "button", href: address(page), download: `${model}-${version}.html` },
    "Save the report",
  );
  return [h("div", { class: "paper" }, frame), h("div", { class: "row" }, download)];
}
