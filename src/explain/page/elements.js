// Elements and figures. A model's text only ever becomes a text node, so it is never markup.

const find = (selector) => document.querySelector(selector);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "style") Object.assign(element.style, value);
    else if (name === "tip") addTip(element, value);
    else if (name === "onclick") element.onclick = value;
    else element.setAttribute(name, value);
  }
  for (const child of children.flat()) if (child !== null) element.append(child);
  return element;
}

const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** `lines` is called for the text when the pointer arrives. */
function addTip(element, lines) {
  const tip = find("#tip");
  element.onpointerenter = () => {
    tip.replaceChildren(...lines().map((line) => html("div", {}, cut(line, 300))));
    tip.hidden = false;
  };
  element.onpointermove = (event) => {
    tip.style.left = `${Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 8)}px`;
    tip.style.top = `${Math.min(event.clientY + 14, innerHeight - tip.offsetHeight - 8)}px`;
  };
  element.onpointerleave = () => (tip.hidden = true);
}

const cut = (text, length) => (text.length > length ? `${text.slice(0, length - 1)}…` : text);
/** Layers' names differ at the ends of their paths, and converters add more after a semicolon. */
const brief = (name) =>
  name.split(" + ").map((layer) => layer.split(";")[0].split("/").slice(-2).join("/")).join(" + ");
const sum = (items, amount) => items.reduce((total, item) => total + amount(item), 0);
const most = (items, amount) => items.reduce((top, item) => Math.max(top, amount(item)), -Infinity);
const least = (items, amount) => -most(items, (item) => -amount(item));

function groupBy(items, key) {
  const groups = new Map();
  for (const item of items) {
    if (!groups.has(key(item))) groups.set(key(item), []);
    groups.get(key(item)).push(item);
  }
  return groups;
}

const figure = (value) => String(Number(value.toPrecision(3)));

function scaled(value, step, units) {
  let unit = 0;
  for (; value >= 999.5 && unit + 1 < units.length; unit++) value /= step;
  return `${figure(value)} ${units[unit]}`.trim();
}

const showBytes = (bytes) => scaled(bytes, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]);
const showCount = (count) => scaled(count, 1000, ["", "k", "M", "G", "T"]);
const showTime = (ms) => scaled(ms * 1000, 1000, ["µs", "ms", "s"]);
const showPort = ({ type, shape }) =>
  `${type}[${shape ? shape.map((size) => (size < 0 ? "?" : size)).join(", ") : "..."}]`;

const showBackend = (backend) => backend ?? "no back end";
function colorOf(backend) {
  const isBuiltIn = ["cpu", "ref", "opencl", "runtime"].includes(backend);
  return `var(--${backend === null ? "none" : isBuiltIn ? backend : "other"})`;
}
const dot = (color) => html("i", { class: "dot", style: { background: color } });

/** Rows of {label, value, text, color, ...attributes}, each with a bar as long as its value. */
function drawBars(parent, rows) {
  const longest = most(rows, (row) => row.value) || 1;
  for (const { label, value, text, color, ...attributes } of rows) {
    const style = { width: `${(100 * value) / longest}%`, background: color };
    parent.append(
      html("div", { class: attributes.onclick ? "bar link" : "bar", ...attributes },
        html("span", {}, label), html("i", { style }), html("span", {}, text)));
  }
}

/** Columns are [title, value of a row, how to show a number]. A click on a title sorts by it. */
function drawTable(parent, columns, rows, onclick) {
  const body = html("tbody");
  const lines = rows.map((row) => {
    const cells = columns.map(([, value, show]) =>
      show ? html("td", { class: "number" }, show(value(row)))
           : html("td", { tip: () => [value(row)] }, value(row)));
    return { row, line: html("tr", { class: "link", onclick: () => onclick(row) }, cells) };
  });
  const drawLines = () => lines.forEach(({ line }) => body.append(line));
  const titles = columns.map(([title, value, show]) => {
    let order = show ? 1 : -1;
    const sort = () => {
      order = -order;
      lines.sort((a, b) => order * ((value(a.row) > value(b.row)) - (value(a.row) < value(b.row))));
      drawLines();
    };
    return html("th", { class: show ? "number" : "", onclick: sort }, title);
  });
  drawLines();
  parent.append(html("table", {}, html("thead", {}, html("tr", {}, titles)), body));
}
