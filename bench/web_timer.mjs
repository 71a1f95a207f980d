// Times one runtime for bench/web.py: node web_timer.mjs MODULE MODEL FEEDS.json
// It prints the first result with the milliseconds that it took, and then the time of one run for each line of input.
import fs from "node:fs";
import readline from "node:readline";
import { pathToFileURL } from "node:url";

const [module, model, feedsFile] = process.argv.slice(2);
const given = Object.entries(JSON.parse(fs.readFileSync(feedsFile, "utf8")));

const start = performance.now();
const ort = await import(pathToFileURL(module).href);
ort.env.wasm.numThreads = 1;
ort.env.logLevel = "error";
const session = await ort.InferenceSession.create(fs.readFileSync(model), { executionProviders: ["wasm"] });
const feeds = Object.fromEntries(given.map(([name, parts]) => [name, new ort.Tensor(...parts)]));
const first = (await session.run(feeds))[session.outputNames[0]];
console.log(JSON.stringify([performance.now() - start, [...first.data]]));

for await (const _ of readline.createInterface({ input: process.stdin })) {
  const before = performance.now();
  await session.run(feeds);
  console.log(performance.now() - before);
}
