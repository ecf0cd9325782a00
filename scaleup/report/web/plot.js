// The plot, in each of its views.
"use strict";

const DASHES = ["solid", "dot", "dashdot", "longdash"];
// With more runs than this, a colour stands for a run and not for a backend.
const MOST_RUNS_BY_DASH = 2;
const darkness = matchMedia("(prefers-color-scheme: dark)");
const MARKS = "A bar is the time's interval. A square rings a disturbed time, and a circle a wrong answer. Point at a cell for its figures.";
const ROWS = { title: "rows", label: value => `10<sup>${Math.round(Math.log10(value))}</sup>` };
const DIGITS = { title: "correct digits", range: [-0.5, 16.8] };

// plotly reads a little HTML in its labels.
const escaped = words => words.replace(/[&<>]/g, sign => `&#${sign.charCodeAt(0)};`);

// Against rows. `of` takes a time and its cell to the value that is drawn.
const timeView = (name, y, of) => ({ name, x: ROWS, y, caption: MARKS, of, point: cell => [cell.n, of(cell.seconds, cell)] });

const VIEWS = {
  time: timeView("time", { title: "wall clock", label: seconds }, time => time),
  row: timeView("time per row", { title: "time per row", label: seconds }, (time, cell) => time / cell.n),
  floor: timeView("time over the floor", { title: "times the floor", label: value => `${value}x` }, (time, cell) => cell.floor && time / cell.floor),
  memory: { name: "memory", x: ROWS, y: { title: "peak memory", label: bytes }, point: cell => [cell.n, cell.memory],
    caption: "The data and the fit: RAM, or the GPU's memory where that is more." },
  digits: { name: "digits", x: ROWS, y: DIGITS, point: cell => [cell.n, cell.digits], caption: "Under 4 digits in float64, or 2 in float32, an answer is wrong." },
  worth: { name: "digits against time", x: { title: "wall clock", label: seconds }, y: DIGITS, isAtOneSize: true,
    point: cell => [cell.seconds, cell.digits], caption: "At the size that is ranked below. The top left is best." },
  condition: { name: "digits against the condition number", x: { ...ROWS, title: "condition number" }, y: DIGITS, isAtOneSize: true,
    point: cell => [cell.condition, cell.digits], caption: "The normal equations lose two digits a decade, QR and SVD one." },
  growth: { name: "growth", caption: "The exponent of time against rows, over each curve's last two decades. 1 is linear." },
};

function hoverText(curve, cell) {
  const figures = cell.shown.map(([words], column) => words && `${data.headings.cells[column + 1]}: ${words.slice(0, 70)}`);
  return [`<b>${escaped(curve.label)}</b>`, ...figures.filter(Boolean).map(escaped)].join("<br>");
}

function tracesOf(curve, view, colour, dash) {
  const cells = curve.cells.filter(cell => cell.seconds && view.point(cell).every(value => value !== null));
  const placed = chosen => ({
    x: chosen.map(cell => view.point(cell)[0]), y: chosen.map(cell => view.point(cell)[1]),
    text: chosen.map(cell => hoverText(curve, cell)), hoverinfo: "text", legendgroup: curve.label,
  });
  const reach = (cell, end) => Math.abs(view.of(end ?? cell.seconds, cell) - view.of(cell.seconds, cell));
  const line = {
    ...placed(cells), name: escaped(curve.label), mode: "lines+markers",
    line: { color: colour, width: curve.width, dash }, marker: { symbol: curve.symbol, size: cells.length > 1 ? 7 : 12 },
    error_y: view.of && { array: cells.map(cell => reach(cell, cell.high)), arrayminus: cells.map(cell => reach(cell, cell.low)), thickness: 1, width: 3 },
  };
  const ring = (chosen, symbol) => ({ ...placed(chosen), mode: "markers", showlegend: false, marker: { symbol, size: 15, color: colour } });
  const rings = [ring(cells.filter(cell => cell.disturbed), "square-open"), ring(cells.filter(cell => cell.status === "wrong"), "circle-open")];
  return [line, ...rings].filter(trace => trace.x.length);
}

function floorTrace(floor, view, isFirst) {
  return {
    x: floor.times.map(([n]) => n), y: floor.times.map(([n, time]) => view.of(time, { n })), name: floor.name, showlegend: isFirst,
    mode: "lines", hoverinfo: "skip", line: { color: "#8888", width: 5, dash: floor.name === "the floor" ? "solid" : "dot" },
  };
}

// An axis is logarithmic, with a tick at each power of ten, unless it has a range.
function axis({ title, label, range }, values, gridcolor) {
  const plain = { title: { text: title, standoff: 8 }, gridcolor, zeroline: false, automargin: true, fixedrange: true };
  if (range) return { ...plain, range };
  const logs = values.filter(value => value > 0).map(Math.log10);
  let [low, high] = logs.length ? [Math.min(...logs) - 0.15, Math.max(...logs) + 0.15] : [0, 1];
  if (Math.floor(high) <= Math.ceil(low)) [low, high] = [Math.floor(low), Math.ceil(high)];
  const tickvals = Array.from({ length: Math.floor(high) - Math.ceil(low) + 1 }, (_, step) => Number(`1e${Math.ceil(low) + step}`));
  return { ...plain, type: "log", range: [low, high], tickvals, ticktext: tickvals.map(label) };
}

function growthPlot(curves, colourOf, gridcolor) {
  const fitted = curves.filter(curve => curve.growth !== null).sort((a, b) => b.growth - a.growth);
  const bars = {
    type: "bar", orientation: "h", x: fitted.map(curve => curve.growth), y: fitted.map(curve => escaped(curve.label)),
    text: fitted.map(curve => curve.growth.toFixed(2)), textposition: "outside", cliponaxis: false, hoverinfo: "skip", marker: { color: fitted.map(colourOf) },
  };
  const xaxis = { title: { text: "exponent" }, gridcolor, automargin: true, fixedrange: true };
  return [[bars], { xaxis, yaxis: { type: "category", dtick: 1, automargin: true, fixedrange: true }, showlegend: false, height: 100 + 26 * fitted.length }];
}

function linePlot(curves, floors, view, colourOf, dashOf, gridcolor) {
  const lines = curves.flatMap(curve => tracesOf(curve, view, colourOf(curve), dashOf(curve)));
  const hasFloors = view === VIEWS.time || view === VIEWS.row;
  const under = hasFloors ? floors.map((floor, index) => floorTrace(floor, view, floors.findIndex(({ name }) => name === floor.name) === index)) : [];
  const ys = lines.flatMap(trace => trace.y);
  const deepest = Math.min(...ys) / 3;
  const isNarrow = innerWidth < 700;
  const entries = [...lines, ...under].filter(trace => trace.showlegend !== false).length;
  return [[...under, ...lines], {
    xaxis: axis(view.x, lines.flatMap(trace => trace.x), gridcolor),
    yaxis: axis(view.y, [...ys, ...under.flatMap(trace => trace.y).map(y => Math.max(y, deepest))], gridcolor),
    showlegend: true, legend: { itemclick: false, itemdoubleclick: false, tracegroupgap: 0, ...(isNarrow && { orientation: "h", y: 1, yanchor: "bottom" }) },
    height: isNarrow ? 400 + 12 * entries : Math.max(480, 60 + 20 * Math.min(entries, 40)),
  }];
}

// Each curve's largest cell in every panel that differs from this one by its condition number alone.
function acrossConditions(curves, panel) {
  const isAlike = other => other.features === panel.features && data.axes.every(name => name === "condition" || other.axes[name] === panel.axes[name]);
  const cellsOf = curve => data.panels.filter(isAlike).flatMap(other => {
    const cell = other.curves.find(({ label }) => label === curve.label)?.cells.findLast(({ digits }) => digits !== null);
    return cell ? [{ ...cell, condition: Number(other.axes.condition) }] : [];
  });
  return curves.map(curve => ({ ...curve, cells: cellsOf(curve) }));
}

function showPlot(panel, runs, size) {
  const hasConditions = distinct(data.panels.map(other => other.axes.condition)).length > 1;
  const offered = Object.entries(VIEWS).filter(([key]) => key !== "condition" || hasConditions);
  const view = VIEWS[choose(byId("view"), "view", offered.map(([key, { name }]) => [key, name]), hasConditions ? "condition" : "time")];
  if (!byId("plot")) return;
  const names = distinct(panel.curves.filter(curve => curve.cells.some(cell => cell.seconds)).map(curve => curve.name));
  const shown = chooseSeveral(byId("backends").lastChild, "backends", names, panel.shown, [["All", names], ["The usual", null], ["None", []]]);
  let curves = panel.curves.filter(curve => shown.includes(curve.name) && runs.includes(curve.run));
  if (view === VIEWS.condition) curves = acrossConditions(curves, panel);
  else if (view.isAtOneSize) curves = curves.map(curve => ({ ...curve, cells: curve.cells.filter(cell => cell.n === size) }));

  const theme = darkness.matches ? "dark" : "light";
  const isByRun = runs.length > MOST_RUNS_BY_DASH;
  const colourOf = curve => (isByRun ? data.runs[curve.run] : curve).colours[theme];
  const dashOf = curve => (curve.dashed ? "dash" : DASHES[(isByRun ? shown.indexOf(curve.name) : runs.indexOf(curve.run)) % DASHES.length]);
  const page = getComputedStyle(document.documentElement);
  const rule = page.getPropertyValue("--rule");
  const floors = isByRun ? [] : panel.floors.filter(floor => runs.includes(floor.run));
  const [traces, layout] = view === VIEWS.growth ? growthPlot(curves, colourOf, rule) : linePlot(curves, floors, view, colourOf, dashOf, rule);
  const look = {
    margin: { l: 10, r: 30, t: 10, b: 10 }, paper_bgcolor: "#0000", plot_bgcolor: "#0000", hovermode: "closest", dragmode: false,
    font: { family: "system-ui, sans-serif", size: 13, color: page.getPropertyValue("--ink") }, hoverlabel: { align: "left" },
  };
  byId("plot").style.height = `${layout.height}px`;
  byId("plot").ariaLabel = `${view.name}: ${panel.description}. The table of cells has the same figures.`;
  byId("caption").textContent = view.caption;
  Plotly.react("plot", traces, { ...look, ...layout, width: byId("plot").clientWidth }, { displayModeBar: false });
}
