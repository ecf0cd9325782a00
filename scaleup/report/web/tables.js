// The ranking, two runs side by side, and the cells.
"use strict";

// Returns the size that is ranked.
function showRanking(panel, runs) {
  const size = Number(choose(byId("size"), "size", panel.rankings.map(({ n, rows }) => [n, `${rows} rows`]), panel.size));
  const ranking = panel.rankings.find(({ n }) => n === size);
  for (const [kind, nameColumn] of [["ranked", 1], ["apart", 0]]) {
    const rows = ranking[kind].filter(([run]) => runs.includes(run)).map(([, entries]) => entries);
    byId(kind).replaceChildren(rows.length ? table(data.headings[kind], rows, nameColumn) : "");
  }
  for (const answers of document.querySelectorAll("[data-panel]")) answers.hidden = data.panels[answers.dataset.panel] !== panel;
  return size;
}

function showDuel(panel) {
  if (data.runs.length < 2) return;
  const options = data.runs.map((run, index) => [index, run.name]);
  const pair = ["first", "second"].map((name, usual) => Number(choose(byId(name), name, options, usual)));
  const duel = data.duels[pair.sort((a, b) => a - b).join(" ")];
  const rows = duel?.rows[data.panels.indexOf(panel)];
  const nothing = duel ? "These two share no timing on this problem." : "Choose two different runs.";
  byId("duelled").replaceChildren(rows ? table(duel.headings, rows) : element("p", {}, nothing));
}

function showCells(panel, runs) {
  const [column, sign] = (state.get("sort") ?? "").split(" ").map(Number);
  const curves = panel.curves.filter(curve => runs.includes(curve.run));
  const rows = curves.flatMap(curve => curve.cells.map(cell => [[curve.label, null], ...cell.shown]));
  if (sign && column in data.headings.cells) {
    const key = row => row[column][1] ?? row[column][0];
    // Empty entries go last in both directions.
    rows.sort((a, b) => (key(a) === "") - (key(b) === "") || sign * ((key(a) > key(b)) - (key(a) < key(b))));
  }
  const made = table(data.headings.cells, rows.map(row => row.map(([words]) => words)));
  const hadFocus = byId("listed").contains(document.activeElement);
  made.querySelectorAll("th").forEach((heading, index) => {
    const isSorted = index === column && Boolean(sign);
    if (isSorted) heading.ariaSort = sign > 0 ? "ascending" : "descending";
    const onclick = () => state.set({ sort: `${index} ${isSorted ? -sign : 1}` });
    heading.replaceChildren(element("button", { onclick }, heading.textContent));
  });
  byId("listed").replaceChildren(made);
  if (hadFocus) made.querySelector("[aria-sort] button")?.focus();
}
