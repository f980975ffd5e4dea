// Swagger UI turns Markdown into markup, which the policy forbids. Our descriptions need only paragraphs and code.
function plainMarkdown({ React }) {
  const spans = (text) => text.split("`").map((part, at) => (at % 2 ? React.createElement("code", {}, part) : part));
  const paragraphs = (text) => text.split("\n\n").map((each) => React.createElement("p", {}, ...spans(each)));
  const Markdown = ({ source }) =>
    typeof source === "string" ? React.createElement("div", { className: "markdown" }, ...paragraphs(source)) : null;
  return { wrapComponents: { Markdown: () => Markdown } };
}

SwaggerUIBundle({
  url: "openapi.json",
  domNode: document.querySelector("main"),
  deepLinking: true,
  plugins: [plainMarkdown],
});
