// The buttons that copy a command, and those that download a table or a figure as it is shown.
function asCsv(table) {
  const field = (cell) => {
    const text = cell.textContent.trim();
    // A leading apostrophe stops a spreadsheet from reading a name as a formula.
    const inert = /^[=+\-@]/.test(text) && !("value" in cell.dataset) ? `'${text}` : text;
    return `"${inert.replaceAll('"', '""')}"`;
  };
  return "\ufeff" + [...table.rows].map((row) => [...row.cells].map(field).join(",") + "\n").join("");
}

// The file stands alone, so it needs its own styles, title and legend.
function asSvg(chart) {
  const shown = chart.querySelector("svg");
  const svg = shown.cloneNode(true);
  const copies = svg.querySelectorAll("*");
  const styles = ["fill", "stroke", "stroke-width", "stroke-dasharray", "opacity", "font-size"];
  shown.querySelectorAll("*").forEach((each, index) => {
    for (const name of styles) copies[index].setAttribute(name, getComputedStyle(each).getPropertyValue(name));
  });
  const make = (tag, attributes, text = "") => {
    const element = document.createElementNS(svg.namespaceURI, tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    return Object.assign(element, { textContent: text });
  };
  const { x, y, width, height } = shown.viewBox.baseVal;
  const ink = { fill: getComputedStyle(chart).color, "font-size": 10.5 };
  svg.append(make("text", { ...ink, x: 0, y: y - 6 }, chart.querySelector("figcaption").textContent));
  const names = chart.querySelectorAll(".legend button");
  shown.querySelectorAll(".line").forEach((line, index) => {
    const { stroke, strokeDasharray } = getComputedStyle(line);
    const level = y + height + 10 + 14 * index;
    svg.append(make("path", { d: `M0 ${level}h18`, stroke, "stroke-width": 2, "stroke-dasharray": strokeDasharray }));
    svg.append(make("text", { ...ink, x: 24, y: level + 4 }, names[index].textContent));
  });
  const box = { x, y: y - 22, width, height: height + 30 + 14 * names.length };
  svg.prepend(make("rect", { ...box, fill: getComputedStyle(chart.closest("article")).backgroundColor }));
  svg.setAttribute("viewBox", Object.values(box).join(" "));
  svg.setAttribute("font-family", "sans-serif");
  return new XMLSerializer().serializeToString(svg);
}

document.addEventListener("click", async ({ target }) => {
  if (target.matches(".copy")) {
    const code = target.previousElementSibling;
    try {
      await navigator.clipboard.writeText(code.textContent);
      target.textContent = "Copied";
    } catch {
      getSelection().selectAllChildren(code); // A page that is served over plain HTTP has no clipboard.
      target.textContent = "Selected";
    }
    setTimeout(() => (target.textContent = "Copy"), 2000);
  } else if (target.dataset.save) {
    const sheet = target.closest(".sheet");
    const text = sheet.matches(".chart") ? asSvg(sheet) : asCsv(sheet.querySelector("table"));
    const href = URL.createObjectURL(new Blob([text]));
    Object.assign(document.createElement("a"), { href, download: target.dataset.save }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }
});
