// The data, the state in the address, and the making of elements. Text only ever goes in as text.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const byId = id => document.getElementById(id);
const distinct = values => [...new Set(values)];

const state = {
  get: name => new URLSearchParams(location.hash.slice(1)).get(name),
  set(changes) {
    const all = new URLSearchParams(location.hash.slice(1));
    for (const [name, value] of Object.entries(changes)) {
      if (value === null) all.delete(name);
      else all.set(name, value);
    }
    history.replaceState(null, "", `#${all}`);
    dispatchEvent(new Event("hashchange"));
  },
  // A choice of several, or null if none has been made.
  getList: name => state.get(name)?.split("\n") ?? null,
  setList: (name, values) => state.set({ [name]: values && values.join("\n") }),
};

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Fills a select from [value, label] pairs, and returns the chosen value: the address's, or else the usual one.
function choose(select, name, options, usual = options[0][0]) {
  const values = options.map(([value]) => String(value));
  const chosen = values.includes(state.get(name)) ? state.get(name) : String(usual);
  select.replaceChildren(...options.map(([value, label]) => element("option", { value }, label)));
  select.value = chosen;
  select.onchange = () => state.set({ [name]: select.value });
  return chosen;
}

// Checkboxes, and buttons for sets of them. They are made again only if the names change, so the focus stays.
function chooseSeveral(holder, name, names, usual, buttons) {
  const chosen = (state.getList(name) ?? usual).filter(one => names.includes(one));
  const boxes = () => [...holder.querySelectorAll("input")];
  if (holder.dataset.names !== names.join("\n")) {
    holder.dataset.names = names.join("\n");
    const onchange = () => state.setList(name, boxes().filter(box => box.checked).map(box => box.value));
    holder.replaceChildren(
      ...names.map(value => element("label", {}, element("input", { type: "checkbox", value, onchange }), " ", value)),
      ...buttons.map(([label, values]) => element("button", { onclick: () => state.setList(name, values) }, label)),
    );
  }
  for (const box of boxes()) box.checked = chosen.includes(box.value);
  return chosen;
}

// A longer table scrolls in a box, so that what follows it stays in reach.
const MOST_ROWS_IN_LINE = 30;

function table(headings, rows, nameColumn = 0) {
  const cell = (entry, column) => {
    const isShort = typeof entry === "string" && entry.length < 22;
    const made = element("td", { className: column === nameColumn ? "name" : isShort ? "short" : "" }, entry);
    made.dataset.heading = headings[column];
    return made;
  };
  const head = element("tr", {}, ...headings.map(heading => element("th", { scope: "col" }, heading)));
  const body = rows.map(row => element("tr", {}, ...row.map(cell)));
  const made = element("table", {}, element("thead", {}, head), element("tbody", {}, ...body));
  return rows.length > MOST_ROWS_IN_LINE ? element("div", { className: "long", tabIndex: 0 }, made) : made;
}

// With the first unit in which it is 1 or more, from [unit, size] pairs that go down.
function inUnits(value, units) {
  const [unit, size] = units.find(([, size]) => value >= 0.9995 * size) ?? units.at(-1);
  return `${Number((value / size).toPrecision(3)).toLocaleString("en", { maximumFractionDigits: 6 })} ${unit}`;
}

const seconds = value => inUnits(value, [["s", 1], ["ms", 1e-3], ["µs", 1e-6], ["ns", 1e-9]]);
const bytes = value => inUnits(value, [["GB", 1e9], ["MB", 1e6], ["kB", 1e3]]);
