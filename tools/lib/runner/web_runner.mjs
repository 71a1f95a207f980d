// cc-runner for packages for the web: `node web_runner.mjs PKG/js/whittle.wasm STEP...`. See protocol.hpp.
// It goes through the package's own script, so that a verdict covers that too.

const importLate = (/** @type {string} */ name) => import(name);
const [fs, paths, urls] = await Promise.all(["node:fs", "node:path", "node:url"].map(importLate));
const process = Reflect.get(globalThis, "process");

// By their numbers in whittle.h.
const TYPES = `undefined float32 uint8 int8 uint16 int16 int32 int64 string bool float16 float64 uint32 uint64 complex64
  complex128 bfloat16 float8e4m3fn float8e4m3fnuz float8e5m2 float8e5m2fnuz uint4 int4 float4e2m1 float8e8m0 uint2
  int2`.split(/\s+/);
/** @type {Record<string, any>} Every other type has bytes. */
const ARRAYS = {
  float32: Float32Array, float64: Float64Array, complex64: Float32Array, complex128: Float64Array,
  float16: Uint16Array, bfloat16: Uint16Array, int8: Int8Array, int16: Int16Array, int32: Int32Array,
  int64: BigInt64Array, uint16: Uint16Array, uint32: Uint32Array, uint64: BigUint64Array,
};
// As in values/value.hpp.
const [TENSOR, SEQUENCE, EMPTY_OPTIONAL, MAP, MAP_SEQUENCE] = [0, 1, 2, 3, 4];
const INVALID_ARGUMENT = 1;

const answer = (/** @type {string} */ line) => fs.writeSync(1, `${line.replaceAll("\n", "\x1e")}\n`);
const since = (/** @type {number} */ start) => Math.round((performance.now() - start) * 1e6);

/**
 * Reads the format of value_file.cpp.
 * @param {string} file @param {any} Tensor
 */
function loadValues(file, Tensor) {
  const data = fs.readFileSync(file);
  let at = 0;
  const number = () => Number(data.readBigInt64LE((at += 8) - 8));
  const block = (size = number()) => data.subarray(at, (at += size));
  const list = (/** @type {() => any} */ item) => Array.from({ length: number() }, item);
  const tensor = () => {
    const [type, dims, bytes, texts] = [TYPES[number()], list(number), block(), list(() => block().toString())];
    return new Tensor(type, type === "string" ? texts : new (ARRAYS[type] ?? Uint8Array)(new Uint8Array(bytes).buffer), dims);
  };
  const value = () => {
    const [name, kind, , tensors] = [block().toString(), number(), number(), list(tensor)];
    if (kind < MAP) return [name, kind === SEQUENCE ? tensors : tensors[0]];
    const [values, keys] = tensors;
    const row = (/** @type {unknown} */ _, /** @type {number} */ index) =>
      new Map([...keys.data].map((key, column) => [key, values.data[index * keys.size + column]]));
    return [name, kind === MAP ? row(0, 0) : Array.from({ length: values.dims[0] }, row)];
  };
  return Object.fromEntries(list(value));
}

/** @param {any} value @param {string} type Its port's. @param {any} Tensor @returns {[number, any[]]} */
function kindAndTensors(value, type, Tensor) {
  if (value === null) return [EMPTY_OPTIONAL, []];
  const maps = [value].flat();
  if (!(maps[0] instanceof Map)) return [Array.isArray(value) ? SEQUENCE : TENSOR, maps];
  const keys = [...maps[0].keys()];
  const dims = value instanceof Map ? [keys.length] : [maps.length, keys.length];
  return [
    value instanceof Map ? MAP : MAP_SEQUENCE,
    [new Tensor(type, maps.flatMap((map) => [...map.values()]), dims), new Tensor(typeof keys[0] === "string" ? "string" : "int64", keys)],
  ];
}

/** @param {string} file @param {any} session @param {any} outputs @param {any} Tensor */
function saveValues(file, session, outputs, Tensor) {
  const descriptor = fs.openSync(file, "w");
  const number = (/** @type {number} */ value) => fs.writeFileSync(descriptor, new BigInt64Array([BigInt(value)]));
  const block = (/** @type {ArrayBufferView} */ bytes) => {
    number(bytes.byteLength);
    fs.writeFileSync(descriptor, new Uint8Array(bytes.buffer, bytes.byteOffset, bytes.byteLength));
  };
  const text = (/** @type {string} */ value) => block(new TextEncoder().encode(value));
  const list = (/** @type {any[]} */ items, /** @type {(item: any) => void} */ write) => {
    number(items.length);
    items.forEach((item) => write(item));
  };
  const tensor = (/** @type {any} */ { type, dims, data }) => {
    number(TYPES.indexOf(type));
    list(dims, number);
    block(type === "string" ? new Uint8Array() : data);
    list(type === "string" ? data : [], text);
  };
  list(session.outputMetadata, ({ name, type }) => {
    const [kind, tensors] = kindAndTensors(outputs[name], type, Tensor);
    text(name);
    number(kind);
    number(kind === EMPTY_OPTIONAL ? 0 : TYPES.indexOf(tensors[0]?.type ?? type));
    list(tensors, tensor);
  });
  fs.closeSync(descriptor);
}

/** @param {string} library @param {string[]} words */
async function takeSteps(library, words) {
  const script = urls.pathToFileURL(paths.join(paths.dirname(library), "whittle.mjs"));
  // Whoever imports the package by its name needs this file.
  JSON.parse(fs.readFileSync(new URL("package.json", script), "utf8"));
  const { InferenceSession, Tensor, WhittleError, env } = await importLate(script.href);
  answer(`library ${library}`);
  const next = () => words.shift() ?? "";
  /** @type {Record<string, string>} */
  const options = {};
  /** @type {any} */
  let session;
  /** @type {any} */
  let feeds;
  let ran = false;

  const load = async (/** @type {string} */ model) => {
    await session?.release();
    [session, ran] = [undefined, false];
    env.wasm.numThreads = Number(options.threads ?? 0);
    const start = performance.now();
    session = await InferenceSession.create(paths.resolve(model), { whittle: options }).catch((/** @type {Error} */ error) => {
      error.message = error.message.replace(`${paths.basename(model)}: `, "");
      throw error;
    });
    answer(`loaded ${since(start)} baseline`);
  };
  const run = async (/** @type {string} */ inputFile, /** @type {string} */ outputFile) => {
    ran = false;
    feeds = loadValues(inputFile, Tensor);
    const start = performance.now();
    const outputs = await session.run(feeds);
    const time = since(start);
    saveValues(outputFile, session, outputs, Tensor);
    answer(`ran ${time}`);
    ran = true;
  };
  const bench = async () => {
    const [times, end] = [/** @type {number[]} */ ([]), performance.now() + 2000];
    while (times.length < 5 || (times.length < 10000 && performance.now() < end)) {
      const start = performance.now();
      await session.run(feeds);
      times.push(since(start));
    }
    for (const time of times) answer(`timed ${time}`);
  };

  while (words.length) {
    const step = next();
    try {
      if (step === "option") {
        const [key, ...value] = next().split("=");
        options[key] = value.join("=");
      } else if (step === "load") {
        await load(next());
      } else if (step === "run" || step === "retry") {
        const [inputFile, outputFile] = [next(), next()];
        if (session && (step === "run" || !ran)) await run(inputFile, outputFile);
      } else if (step === "bench") {
        if (ran) await bench();
      } else {
        throw new Error(`unknown step ${step}`);
      }
    } catch (/** @type {any} */ error) {
      // A trap is the web's crash.
      if (error instanceof WebAssembly.RuntimeError) throw error;
      if (!(error instanceof WhittleError) && !error.message.startsWith("input '")) throw error;
      answer(`failed ${error.code ?? INVALID_ARGUMENT} ${error.message}`);
    }
  }
}

await takeSteps(process.argv[2], process.argv.slice(3)).catch((error) => {
  if (error instanceof WebAssembly.RuntimeError) throw error;
  answer(`fatal the scripts in ${paths.dirname(process.argv[2])} do not work: ${error.message}`);
  process.exitCode = 2;
});
export {};
