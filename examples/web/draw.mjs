// Classifies what is drawn on the page. docs/web.md says how to build and serve it.
import { InferenceSession, Tensor } from "./package/js/whittle.mjs";

const CLASSES = ["circle", "square", "triangle", "cross"];
const SIDE = 28;

const find = (/** @type {string} */ selector) => /** @type {any} */ (document.querySelector(selector));
const add = (/** @type {Element} */ parent, /** @type {string} */ tag, text = "") =>
  /** @type {any} */ (Object.assign(parent.appendChild(document.createElement(tag)), { textContent: text }));

const canvas = find("canvas");
const pen = Object.assign(canvas.getContext("2d", { willReadFrequently: true }), {
  strokeStyle: "#fff",
  lineWidth: 18,
  lineCap: "round",
  lineJoin: "round",
});
const meters = CLASSES.map((name) => add(add(find("#scores"), "label", name), "meter"));
const session = await InferenceSession.create("shapes.onnx").catch((/** @type {Error} */ error) => {
  find("#answer").textContent = error.message;
  throw error;
});

// The mean ink of each of 28 x 28 squares.
function picture() {
  const { data, width } = pen.getImageData(0, 0, canvas.width, canvas.height);
  const step = width / SIDE;
  const pixels = new Float32Array(SIDE * SIDE);
  for (let at = 0; at < width * width; ++at)
    pixels[Math.floor(at / width / step) * SIDE + Math.floor((at % width) / step)] += data[4 * at + 3] / 255 / step ** 2;
  return new Tensor("float32", pixels, [1, 1, SIDE, SIDE]);
}

async function classify() {
  const image = picture();
  const start = performance.now();
  const scores = [...(await session.run({ image })).probabilities.data];
  find("#time").textContent = `in ${(performance.now() - start).toFixed(1)} ms`;
  find("#answer").textContent = CLASSES[scores.indexOf(Math.max(...scores))];
  meters.forEach((meter, index) => (meter.value = scores[index]));
}

function clear() {
  pen.clearRect(0, 0, canvas.width, canvas.height);
  find("#answer").textContent = "Ready";
  find("#time").textContent = "";
  meters.forEach((meter) => (meter.value = 0));
}

canvas.onpointerdown = (/** @type {PointerEvent} */ event) => {
  canvas.setPointerCapture(event.pointerId);
  pen.beginPath();
  pen.moveTo(event.offsetX, event.offsetY);
};
canvas.onpointermove = (/** @type {PointerEvent} */ event) => {
  if (!canvas.hasPointerCapture(event.pointerId)) return;
  pen.lineTo(event.offsetX, event.offsetY);
  pen.stroke();
};
canvas.onpointerup = classify;
find("button").onclick = clear;
clear();

// As they came over the network, so compressed if the server does that.
const downloads = /** @type {PerformanceResourceTiming[]} */ (performance.getEntriesByType("resource"));
/** @type {[string, number][]} */
const rows = downloads.map(({ name, encodedBodySize }) => [name.replace(/.*\//, ""), encodedBodySize]);
rows.push(["In all", rows.reduce((sum, [, bytes]) => sum + bytes, 0)]);
for (const [name, bytes] of rows) {
  const row = add(find("#downloads"), "tr");
  add(row, "td", name);
  add(row, "td", bytes.toLocaleString("en"));
}
