"use strict";
const byId = (id) => document.getElementById(id);
const { views, colours } = JSON.parse(byId("data").textContent);
const canvases = [...byId("planes").children];
const [PLACENTA, CAVITY, FETUS, FLUID] = [1, 2, 3, 4];
const LABEL_STEP = 50, SHEET_TILES = 80, PRINTED_TILES = 12, SCALE_MM = 50, YELLOW = "#ffe14d";
const OUTLINES = [[CAVITY, (label) => label > 0], [FETUS, (label) => label === FETUS], [PLACENTA, (label) => label === PLACENTA]];
const TINTS = { [PLACENTA]: 0.1, [FLUID]: 0.16 };
const tabs = [
  ...views.filter((view) => view.fused).map((view) => ({ view, source: view.fused, name: `Fused, on ${view.name}` })),
  ...views.map((view) => ({ view, source: view.labels, name: view.name + (view.used ? "" : " (not used)") })),
];
let tab, wanted, scrolled = 0;

async function voxels(source, [count, height, width], step) {
  const picture = new Image();
  await new Promise((loaded) => Object.assign(picture, { onload: loaded, src: source }));
  const canvas = Object.assign(document.createElement("canvas"), { width: picture.width, height: picture.height });
  const context = canvas.getContext("2d", { willReadFrequently: true });
  context.drawImage(picture, 0, 0);
  const columns = picture.width / width, values = new Uint8Array(count * height * width);
  for (let slice = 0, at = 0; slice < count; slice++) {
    const { data } = context.getImageData((slice % columns) * width, Math.floor(slice / columns) * height, width, height);
    for (let pixel = 0; pixel < data.length; pixel += 4) values[at++] = Math.round(data[pixel] / step);
  }
  return values;
}

// How one of the three planes lies on a canvas: its pixels' place there, and in the stack.
function layout(canvas, number) {
  const { shape, spacing, planes } = tab.view, { axes: [normal, down, right], flipped, letters } = planes[number];
  const scale = Math.min(canvas.width / (shape[right] * spacing[right]), canvas.height / (shape[down] * spacing[down]));
  const [dx, dy] = [spacing[right] * scale, spacing[down] * scale];
  const turn = (index, side) => (flipped[side] ? shape[planes[number].axes[side]] - 1 - index : index);
  const [left, top] = [(canvas.width - shape[right] * dx) / 2, (canvas.height - shape[down] * dy) / 2];
  const place = (point) => [left + (turn(point[right], 2) + 0.5) * dx, top + (turn(point[down], 1) + 0.5) * dy];
  return { normal, down, right, letters, scale, dx, dy, left, top, turn, place, width: shape[right], height: shape[down] };
}

function drawPlane(canvas, number, index) {
  const plane = layout(canvas, number), { width, height, left, top, dx, dy } = plane, context = canvas.getContext("2d");
  const { shape } = tab.view, strides = [shape[1] * shape[2], shape[2], 1], outlined = tab.labels && byId("outline").checked;
  const greys = Array.from({ length: 256 }, (_, grey) => 255 * (grey / 255) ** (2 ** -byId("brightness").value));
  const pixels = new ImageData(width, height), labels = new Uint8Array((width + 2) * (height + 2));
  for (let y = 0, at = 0; y < height; y++) {
    for (let x = 0; x < width; x++, at += 4) {
      const voxel = index * strides[plane.normal] + plane.turn(y, 1) * strides[plane.down] + plane.turn(x, 2) * strides[plane.right];
      const label = outlined ? tab.labels[voxel] : 0, grey = greys[tab.view.grey[voxel]], tint = TINTS[label];
      labels[(y + 1) * (width + 2) + x + 1] = label;
      for (let part = 0; part < 3; part++) pixels.data[at + part] = tint ? grey + tint * (colours[label][part] - grey) : grey;
      pixels.data[at + 3] = 255;
    }
  }
  const small = Object.assign(document.createElement("canvas"), { width, height });
  small.getContext("2d").putImageData(pixels, 0, 0);
  context.clearRect(0, 0, canvas.width, canvas.height);
  context.imageSmoothingQuality = "high";
  context.drawImage(small, left, top, width * dx, height * dy);
  context.lineCap = "round";
  context.lineWidth = 1.4 * devicePixelRatio;
  for (const [label, holds] of outlined ? OUTLINES : []) {
    context.strokeStyle = `rgb(${colours[label]})`;
    context.stroke(contour(labels, holds, plane));
  }
  return plane;
}

// Marching squares, over labels that have a border of zeros.
function contour(labels, holds, { width, height, left, top, dx, dy }) {
  const path = new Path2D(), inside = labels.map(holds), row = width + 2;
  for (let y = 0; y <= height; y++) {
    for (let x = 0; x <= width; x++) {
      const a = inside[y * row + x], b = inside[y * row + x + 1], c = inside[(y + 1) * row + x + 1], d = inside[(y + 1) * row + x];
      if (a === b && b === c && c === d) continue;
      [a !== b && [0, -0.5], b !== c && [0.5, 0], c !== d && [0, 0.5], d !== a && [-0.5, 0]].filter(Boolean).forEach(
        ([u, v], n) => path[n % 2 ? "lineTo" : "moveTo"](left + (x + u) * dx, top + (y + v) * dy));
    }
  }
  return path;
}

function write(context, text, x, y, align = "center", colour = "white") {
  Object.assign(context, { font: `${13 * devicePixelRatio}px system-ui, sans-serif`, textAlign: align, textBaseline: "middle" });
  Object.assign(context, { strokeStyle: "black", lineWidth: 3 * devicePixelRatio, lineJoin: "round", fillStyle: colour });
  context.strokeText(text, x, y);
  context.fillText(text, x, y);
}

function caption(context, slice, words) {
  const doubtful = tab.view.doubtful.includes(slice), pad = 6 * devicePixelRatio;
  write(context, `${words}${slice}${doubtful ? ", doubtful" : ""}`, pad, 2 * pad, "left", doubtful ? YELLOW : "white");
}

function draw() {
  const { point, os, spacing } = tab.view, unit = devicePixelRatio;
  canvases.forEach((canvas, number) => {
    if (canvas.clientWidth) Object.assign(canvas, { width: canvas.clientWidth * unit, height: canvas.clientHeight * unit });
    const plane = drawPlane(canvas, number, point[number]), context = canvas.getContext("2d"), { width, height } = canvas;
    const [x, y] = plane.place(point), pad = 12 * unit, tick = 14 * unit;
    const [right, bottom] = [width - plane.left - tick, height - plane.top - tick];
    context.fillStyle = YELLOW;
    for (const end of [plane.top, bottom]) context.fillRect(x, end, unit, tick);
    for (const end of [plane.left, right]) context.fillRect(end, y, tick, unit);
    [[width / 2, pad], [width - pad, height / 2], [width / 2, height - pad], [pad, height / 2]].forEach(
      (place, side) => write(context, plane.letters[side], ...place));
    if (os) {
      const away = Math.abs(os[number] - point[number]), here = away <= 0.5, [u, v] = plane.place(os);
      context.save();
      context.setLineDash(here ? [] : [2 * unit, 4 * unit]);
      Object.assign(context, { strokeStyle: YELLOW, lineWidth: (here ? 2 : 1) * unit });
      context.beginPath();
      context.arc(u, v, 6 * unit, 0, 2 * Math.PI);
      context.stroke();
      context.restore();
      write(context, here ? "os" : `os, ${Math.round(away * spacing[number])} mm off`, u, v + 17 * unit, "center", YELLOW);
    }
    if (number) return;
    caption(context, point[0], "slice ");
    write(context, `${SCALE_MM} mm`, pad, height - 2 * pad, "left");
    context.fillRect(pad, height - pad, SCALE_MM * plane.scale, 3 * unit);
  });
  byId("slice").value = byId("number").value = point[0];
}

function drawSheet() {
  const { shape: [count, height, width], spacing, doubtful } = tab.view, area = height * width, side = 190 * devicePixelRatio;
  const all = [...Array(count).keys()], step = Math.ceil(count / SHEET_TILES);
  const shown = all.filter((slice) => slice % step === 0 || doubtful.includes(slice));
  const holding = shown.filter((slice) => !tab.labels || tab.labels.subarray(slice * area, (slice + 1) * area).includes(PLACENTA));
  const printed = new Set(doubtful.slice(0, 3)), rest = holding.filter((slice) => !printed.has(slice)), room = PRINTED_TILES - printed.size;
  for (let n = 0; n < room; n++) printed.add(rest[Math.round((n * (rest.length - 1)) / (room - 1))]);
  byId("sheet").replaceChildren(...shown.map((slice) => {
    const tile = document.createElement("canvas");
    Object.assign(tile, { width: side, height: side * Math.min((height * spacing[1]) / (width * spacing[2]), 1.2) });
    tile.className = printed.has(slice) ? "printed" : "";
    drawPlane(tile, 0, slice);
    caption(tile.getContext("2d"), slice, "");
    tile.onclick = () => { moveTo({ 0: slice }); byId("viewer").scrollIntoView(); };
    return tile;
  }));
}

function moveTo(indices) {
  const { point, shape } = tab.view;
  for (const [axis, index] of Object.entries(indices)) point[axis] = Math.max(0, Math.min(Math.round(index), shape[axis] - 1));
  draw();
}

async function choose(chosen) {
  const { view, source } = (wanted = chosen);
  view.grey ??= await voxels(view.image, view.shape, 1);
  chosen.labels ??= source && (await voxels(source, view.shape, LABEL_STEP));
  if (wanted !== chosen) return;
  tab = chosen;
  view.point ??= [...view.start];
  for (const each of tabs) each.button.setAttribute("aria-pressed", each === tab);
  byId("slice").max = view.shape[0] - 1;
  byId("marks").replaceChildren(...view.doubtful.map((slice) => new Option("", slice)));
  byId("doubtful").hidden = !view.doubtful.length;
  byId("to-os").hidden = !view.os;
  draw();
  drawSheet();
}

const stepBy = (slices) => moveTo({ 0: tab.view.point[0] + slices });
const nextStack = (step) => choose(tabs[(tabs.indexOf(wanted) + step + tabs.length) % tabs.length]);
const KEYS = {
  ArrowUp: () => stepBy(-1), ArrowLeft: () => stepBy(-1), ArrowDown: () => stepBy(1), ArrowRight: () => stepBy(1),
  o: () => byId("outline").click(), d: () => byId("doubtful").click(), i: () => byId("to-os").click(),
  s: (event) => nextStack(event.shiftKey ? -1 : 1),
};

for (const each of tabs) {
  each.button = Object.assign(document.createElement("button"), { textContent: each.name, onclick: () => choose(each) });
  each.button.className = each.view.used ? "" : "unused";
  if (tabs.length > 1) byId("tabs").append(each.button);
}
canvases.forEach((canvas, number) => {
  canvas.addEventListener("wheel", (event) => {
    event.preventDefault();
    scrolled += event.deltaMode ? 100 * Math.sign(event.deltaY) : event.deltaY;  // a touchpad sends many small steps
    if (Math.abs(scrolled) < 40) return;
    moveTo({ [number]: tab.view.point[number] + Math.sign(scrolled) * (number ? 3 : 1) });
    scrolled = 0;
  }, { passive: false });
  canvas.onpointerdown = canvas.onpointermove = (event) => {
    if (event.buttons !== 1) return;
    const { down, right, left, top, dx, dy, turn } = layout(canvas, number), unit = canvas.width / canvas.clientWidth;
    moveTo({ [right]: turn((event.offsetX * unit - left) / dx - 0.5, 2), [down]: turn((event.offsetY * unit - top) / dy - 0.5, 1) });
  };
});
byId("slice").oninput = (event) => moveTo({ 0: event.target.valueAsNumber });
byId("brightness").oninput = draw;
byId("brightness").onchange = drawSheet;
byId("outline").onchange = () => { draw(); drawSheet(); };
byId("to-os").onclick = () => moveTo(tab.view.os ?? {});
byId("doubtful").onclick = () => {
  const { doubtful, point } = tab.view;
  if (doubtful.length) moveTo({ 0: doubtful[(doubtful.indexOf(point[0]) + 1) % doubtful.length] });
};
addEventListener("resize", () => tab && draw());
addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || (event.target.id === "brightness" && event.key.startsWith("Arrow"))) return;
  const action = KEYS[event.key] ?? KEYS[event.key.toLowerCase()];
  if (action && tab) {
    event.preventDefault();
    action(event);
  } else if (parent !== window && !event.repeat) {
    parent.postMessage({ key: event.key }, "*");  // a batch's index shows this page, and takes the decision
  }
});
document.documentElement.classList.toggle("framed", parent !== window);
if (tabs.length) choose(tabs[0]);
