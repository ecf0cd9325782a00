// Draws the page from the address, at first and after every change.
"use strict";

const AXIS_LABELS = { task: "Task", pattern: "Data", input: "Held as", dtype: "Numbers", threads: "Threads", condition: "Condition number", groups: "Groups" };
// The other axes get a control only if they vary.
const ALWAYS_OFFERED = ["task", "pattern", "input", "dtype"];
const MEANINGS = {
  task: { ols: "least squares", weighted: "weighted", ridge: "ridge", robust: "with robust errors", grouped: "a fit for each group", absorbed: "with group effects" },
  pattern: { typical: "like real tables", independent: "independent features", exact: "an exact fit", noise: "y unrelated to X", "": "its own" },
  input: { c: "arrays in C order", fortran: "arrays in Fortran order", pandas: "pandas", polars: "polars", parquet: "a Parquet file" },
};

const selects = Object.fromEntries(data.axes.map(name => [name, element("select", { id: `axis-${name}` })]));
byId("scenario").append(...data.axes.map(name => element("label", {}, AXIS_LABELS[name], selects[name])));

// Each choice narrows the panels, and so the options of the next.
function chosenPanel() {
  let panels = data.panels;
  for (const name of data.axes) {
    const values = distinct(panels.map(panel => panel.axes[name]));
    const meaning = value => (Object.hasOwn(MEANINGS[name] ?? {}, value) ? MEANINGS[name][value] : value || "as usual");
    const chosen = choose(selects[name], name, values.map(value => [value, meaning(value)]));
    selects[name].parentNode.hidden = values.length < 2 && !ALWAYS_OFFERED.includes(name);
    panels = panels.filter(panel => panel.axes[name] === chosen);
  }
  const counts = panels.map(({ features }) => [features, String(features)]);
  const features = Number(choose(byId("panel"), "panel", counts, panels.at(-1).features));
  return panels.find(panel => panel.features === features);
}

function chosenRuns() {
  const names = data.runs.map(run => run.name);
  byId("runs").hidden = names.length < 2;
  return chooseSeveral(byId("runs").lastChild, "runs", names, names, [["All", null]]).map(name => names.indexOf(name));
}

function show() {
  const [panel, runs] = [chosenPanel(), chosenRuns()];
  showAdvice(data.scenarios.find(({ axes }) => data.axes.every(name => axes[name] === panel.axes[name])), panel, runs);
  showPlot(panel, runs, showRanking(panel, runs));
  showDuel(panel);
  if (byId("listed").parentNode.open) showCells(panel, runs);
}

// The address holds the state, so a link within the page must not replace it.
for (const link of document.querySelectorAll("nav a")) {
  link.onclick = event => {
    event.preventDefault();
    Object.assign(document.querySelector(link.hash), { tabIndex: -1 }).focus({ preventScroll: true });
    document.querySelector(link.hash).scrollIntoView();
  };
}
let width = innerWidth;
addEventListener("resize", () => {
  if (innerWidth !== width) show();
  width = innerWidth;
});
addEventListener("hashchange", show);
darkness.addEventListener("change", show);
byId("listed").parentNode.addEventListener("toggle", show);
show();
