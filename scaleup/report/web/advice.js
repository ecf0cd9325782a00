// The backends in order for the reader's own shape. The curves were fitted in Python, and are only interpolated here.
"use strict";

const MOST_ROWS = 1e12;
const blended = (first, second, share) => first.map((value, index) => value + share * (second[index] - value));

function knotAt({ knots }, rows) {
  const place = Math.log(rows);
  const after = knots.findIndex(knot => knot[0] >= place);
  if (after <= 0) return knots.at(after);
  const [first, second] = [knots[after - 1], knots[after]];
  return blended(first, second, (place - first[0]) / (second[0] - first[0]));
}

function estimate({ lines }, rows, features) {
  const above = lines.find(line => line.features >= features);
  if (!above) return null;
  const below = lines.findLast(line => line.features <= features);
  const span = Math.log((above.features + 1) / (below.features + 1));
  const share = span && Math.log((features + 1) / (below.features + 1)) / span;
  const knot = blended(knotAt(below, rows), knotAt(above, rows), share);
  const [time, low, high, memory] = knot.slice(1, 5).map(Math.exp);
  const isMeasured = below === above && above.measured[0] <= rows && rows <= above.measured[1];
  return { time, low, high, memory, digits: knot[5], isRight: knot[6] > 0.5, isMeasured };
}

// A field's number: the address's, or else the usual one.
function asked(name, usual) {
  const field = byId(name);
  const words = state.get(name) ?? String(usual);
  if (document.activeElement !== field) field.value = words;
  field.oninput = () => state.set({ [name]: field.value });
  return Number(words.replace(/[\s,_]/g, ""));
}

function callOf(candidate) {
  const code = element("pre", {}, data.codes[candidate.code] || "Its source is not available.");
  const copy = element("button", {}, "Copy");
  copy.onclick = async () => {
    getSelection().selectAllChildren(code);
    await navigator.clipboard?.writeText(code.textContent).then(() => (copy.textContent = "Copied"), () => {});
  };
  const note = candidate.note ? [element("p", { className: "note" }, candidate.note)] : [];
  return element("details", {}, element("summary", {}, candidate.label), ...note, code, copy);
}

function showAdvice(scenario, panel, runs) {
  const usualRows = Math.min(panel.size, 1e6);
  const rows = asked("rows", panel.rankings.find(({ n }) => n === usualRows)?.rows ?? usualRows);
  const features = asked("features", panel.features);
  const digits = asked("digits", 0);
  const ram = asked("ram", Math.round(data.runs[runs[0] ?? 0].memory / 1e9)) * 1e9;
  if (!(Number.isInteger(features) && features >= 1 && features < rows && rows <= MOST_ROWS)) {
    byId("verdict").textContent = "Give a number of rows, such as 5e6, and a smaller whole number of features.";
    byId("advised").replaceChildren();
    return;
  }
  const found = (scenario?.candidates ?? [])
    .filter(candidate => runs.includes(candidate.run))
    .map(candidate => ({ candidate, ...estimate(candidate, rows, features) }))
    .filter(one => one.isRight && one.digits >= digits)
    .sort((a, b) => a.time - b.time);
  const entries = found.map(one => [
    callOf(one.candidate),
    seconds(one.time),
    `${seconds(one.low)} to ${seconds(one.high)}`,
    one.digits.toFixed(1),
    bytes(one.memory),
    [one.isMeasured ? "" : "extrapolated", one.memory > ram ? "would not fit in RAM" : ""].filter(Boolean).join("; "),
  ]);
  byId("advised").replaceChildren(found.length ? table(["backend", "time", "interval", "digits", "memory", ""], entries) : "");
  byId("verdict").replaceChildren(...verdict(found, ram));
}

function verdict(found, ram) {
  const [best, ...others] = found.filter(one => one.memory <= ram);
  if (!found.length) return ["No backend has a right answer with that many digits for this problem."];
  if (!best) return ["None would fit in your RAM."];
  const close = others.filter(one => one.low <= best.high).map(one => one.candidate.label);
  const doubt = best.isMeasured ? "" : " That is beyond what was measured.";
  const rivals = close.length ? ` Too close to tell from it: ${close.slice(0, 3).join(", ")}.` : "";
  const figures = `: about ${seconds(best.time)}, with ${best.digits.toFixed(1)} digits.`;
  return ["The fastest is ", element("b", {}, best.candidate.label), figures + doubt + rivals];
}
