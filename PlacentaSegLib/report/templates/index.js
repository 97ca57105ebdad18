"use strict";
// A page opened from disk cannot write files. Decisions wait in the browser until the table has taken them in.
const byId = (id) => document.getElementById(id);
const { cases, format_version } = JSON.parse(byId("data").textContent);
const body = document.querySelector("tbody"), rows = [...body.rows];
const dialog = byId("review"), bar = byId("bar"), frame = dialog.querySelector("iframe");
const STORE = `placentaseg ${location.pathname}`;
const caseOf = (row) => cases[row.dataset.case];
let waiting = new Map(), queue = [], place = 0, atRisk = false;

function recall() {
  try {
    for (const each of JSON.parse(localStorage.getItem(STORE)) ?? []) {
      if (each.time > (waiting.get(each.case)?.time ?? 0)) waiting.set(each.case, each);
    }
  } catch { /* with storage turned off, decisions last as long as the page */ }
  const times = new Map(cases.map((each) => [each.case, each.time]).reverse());
  waiting = new Map([...waiting].filter(([name, each]) => each.time > times.get(name)));
}

function stateOf(stored) {
  const own = waiting.get(stored.case);
  if (!own || (own.outline !== stored.outline && stored.decision)) return stored;
  return own.outline === stored.outline ? own : { ...own, decision: "", lapsed: own.decision };
}

function change(row, changes) {
  recall();  // another tab may have added some
  const stored = caseOf(row), { decision, note, time } = { ...stateOf(stored), ...changes };
  waiting.set(stored.case, { case: stored.case, decision, note, outline: stored.outline, time: Math.max(Date.now() / 1000, time + 0.001) });
  try {
    localStorage.setItem(STORE, JSON.stringify([...waiting.values()]));
  } catch {
    atRisk = true;
  }
  show([row]);
}

function showDecision(holder, stored) {
  const { decision, note, lapsed } = stateOf(stored), input = holder.querySelector("input");
  if (!input) return;
  for (const button of holder.querySelectorAll("button[value]")) button.setAttribute("aria-pressed", button.value === decision);
  if (input.value !== note) input.value = note;
  holder.querySelector(".lapsed").textContent = lapsed ? `Was ${lapsed}, but the outline has changed.` : "";
  holder.dataset.value = decision || "undecided";
}

function show(changed = rows) {
  for (const row of changed) showDecision(row.querySelector(".deciding"), caseOf(row));
  if (dialog.open) showDecision(bar, caseOf(queue[place]));
  const count = (decision) => cases.filter((each) => stateOf(each).decision === decision).length;
  byId("counts").textContent = `${count("accepted")} accepted, ${count("excluded")} excluded, ${count("")} undecided`;
  byId("unsaved").hidden = !waiting.size;
  byId("unsaved").firstElementChild.textContent = `${waiting.size} not yet in the table.`;
}

function filter() {
  const wanted = byId("filter").value, words = byId("search").value.toLowerCase();
  for (const row of rows) {
    const { decision, note } = stateOf(caseOf(row)), cells = [...row.cells].filter((cell) => !cell.matches(".deciding"));
    const found = [note, ...cells.map((cell) => cell.textContent)].some((text) => text.toLowerCase().includes(words));
    row.hidden = !found || (wanted !== "all" && wanted !== decision);
  }
}

function sortBy(heading) {
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const each of heading.parentElement.cells) each.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const valueOf = ({ cells: { [heading.cellIndex]: cell } }) => cell.dataset.value ?? cell.textContent.trim();
  const numberOf = (row) => Number(valueOf(row).replace(",", "."));
  const numeric = !rows.some((row) => Number.isNaN(numberOf(row)));
  const compare = (a, b) => (numeric ? numberOf(a) - numberOf(b) : valueOf(a).localeCompare(valueOf(b), undefined, { numeric: true }));
  body.append(...[...rows].sort((a, b) => !valueOf(a) - !valueOf(b) || sign * compare(a, b)));
}

function open(list, number) {
  if (number >= list.length) return dialog.close();
  [queue, place] = [list, Math.max(number, 0)];
  byId("current").textContent = caseOf(queue[place]).case;
  byId("place").textContent = `${place + 1} of ${queue.length}`;
  if (!dialog.open) dialog.showModal();
  byId("next").focus();
  frame.dataset.ready = "";
  frame.contentWindow.location.replace(queue[place].querySelector("a").href);
  show([]);
}

function decideAndGoOn(decision) {
  if (!frame.dataset.ready) return;  // a doubled key press must not decide a case unseen
  change(queue[place], { decision });
  open(queue, place + 1);
}

const withReports = () => [...body.rows].filter((row) => !row.hidden && row.querySelector("a"));
const KEYS = {
  a: () => decideAndGoOn("accepted"), x: () => decideAndGoOn("excluded"), t: () => bar.querySelector("input").focus(),
  n: () => open(queue, place + 1), p: () => open(queue, place - 1), escape: () => dialog.close(),
};

body.onclick = (event) => {
  const row = event.target.closest("tr"), button = event.target.closest("button");
  if (button) change(row, { decision: stateOf(caseOf(row)).decision === button.value ? "" : button.value });
  if (event.target.closest("a") && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
    event.preventDefault();
    open(withReports(), withReports().indexOf(row));
  }
};
body.oninput = (event) => change(event.target.closest("tr"), { note: event.target.value });
bar.oninput = (event) => change(queue[place], { note: event.target.value });
for (const button of bar.querySelectorAll("button[value]")) button.onclick = () => decideAndGoOn(button.value);
for (const heading of document.querySelectorAll("thead th")) heading.onclick = () => sortBy(heading);
Object.entries({ previous: KEYS.p, next: KEYS.n, close: KEYS.escape }).forEach(([id, action]) => (byId(id).onclick = action));
byId("search").oninput = byId("filter").onchange = filter;
byId("begin").onclick = () => open(withReports().filter((row) => !stateOf(caseOf(row)).decision), 0);
byId("save").onclick = () => {
  recall();
  const file = new Blob([JSON.stringify({ format_version, decisions: [...waiting.values()] }, null, 1)], { type: "application/json" });
  Object.assign(document.createElement("a"), { href: URL.createObjectURL(file), download: "decisions.json" }).click();
  atRisk = false;
};
frame.onload = () => {
  frame.dataset.ready = "yes";
  if (dialog.open && !document.activeElement.matches("input")) frame.focus();
};
dialog.onclose = () => queue[place].scrollIntoView({ block: "nearest" });
dialog.onkeydown = (event) => {
  if (event.target.matches("input")) return event.key === "Enter" ? frame.focus() : undefined;
  const action = !(event.ctrlKey || event.metaKey || event.altKey || event.repeat) && KEYS[event.key.toLowerCase()];
  if (!action) return;
  event.preventDefault();
  action();
};
addEventListener("message", ({ source, data }) => dialog.open && source === frame.contentWindow && KEYS[data.key?.toLowerCase()]?.());
addEventListener("storage", () => { recall(); show(); });
addEventListener("beforeunload", (event) => atRisk && event.preventDefault());
recall();
show();
