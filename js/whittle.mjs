// Runs ONNX models in whittle.wasm, behind onnxruntime-web's API. whittle.d.ts describes it.

/** @typedef {import("./whittle.js").Value} Value */
/** @typedef {import("./whittle.js").InferenceSession.SessionOptions} Options */
/** @typedef {{name: string, kind: number, type: number, keyType: number, optional: boolean, shape: (number|string)[]}} Port */

const Half = Reflect.get(globalThis, "Float16Array") ?? Uint16Array;
const bytesOnly = (/** @type {string} */ names) => names.split(" ").map((name) => [name, Uint8Array]);
/** @type {any[][]} The name and the array of each element type, at its number in whittle.h. */
const TYPES = [
  [], ["float32", Float32Array], ["uint8", Uint8Array], ["int8", Int8Array], ["uint16", Uint16Array],
  ["int16", Int16Array], ["int32", Int32Array], ["int64", BigInt64Array], ["string", Array], ["bool", Uint8Array],
  ["float16", Half], ["float64", Float64Array], ["uint32", Uint32Array], ["uint64", BigUint64Array],
  ["complex64", Float32Array], ["complex128", Float64Array], ["bfloat16", Uint16Array],
  ...bytesOnly("float8e4m3fn float8e4m3fnuz float8e5m2 float8e5m2fnuz uint4 int4 float4e2m1 float8e8m0 uint2 int2"),
];
const [TENSOR, SEQUENCE, MAP] = [0, 1, 2];
const [INVALID_ARGUMENT, IO_ERROR, NOT_IN_PACKAGE, OUT_OF_MEMORY] = [1, 2, 5, 7];
const node = Reflect.get(globalThis, "process")?.versions?.node && !Reflect.get(globalThis, "document");
const encoder = new TextEncoder();
const decoder = new TextDecoder("utf-8", { ignoreBOM: true });

const numberOf = (/** @type {string} */ type) => TYPES.findIndex(([name]) => name === type);
// The name is a variable, so that bundlers do not look for what only some hosts and packages have.
const importLate = (/** @type {string} */ name) => import(/* webpackIgnore: true */ /* @vite-ignore */ name);

export const env = { wasm: /** @type {Record<string, any>} */ ({}) };

export class WhittleError extends Error {
  /** @param {number} code @param {string} message */
  constructor(code, message) {
    super(message);
    this.name = "WhittleError";
    this.code = code;
  }
}

/**
 * Lets cc-verify know what a program did, even if the program hides it.
 * @param {string} record
 */
async function tellVerifier(record) {
  const log = node && Reflect.get(globalThis, "process").env.CC_WITNESS_LOG;
  if (log) (await importLate("node:fs")).appendFileSync(log, `${record}\0`);
}

/** @param {string} message @returns {never} */
function refuse(message) {
  throw new WhittleError(INVALID_ARGUMENT, message);
}

export class Tensor {
  /** @param {any} type @param {any} [data] @param {readonly number[]} [dims] */
  constructor(type, data, dims) {
    if (typeof type !== "string") {
      [data, dims] = [type, data];
      if (Array.isArray(data)) type = typeof data[0] === "string" ? "string" : typeof data[0] === "boolean" && "bool";
      else if (data instanceof Uint8ClampedArray) type = "uint8";
      else type = TYPES.find(([, array]) => array && data instanceof array)?.[0];
      if (!type) throw new TypeError("the tensor's type cannot be told from its data: name it first");
    }
    const array = TYPES[numberOf(type)]?.[1];
    if (!array) throw new TypeError(`there is no tensor type '${type}'`);
    const holdsBits = /^(bfloat|float[48])/.test(type) || (type === "float16" && Half === Uint16Array);
    if (array === Array) {
      if (!Array.isArray(data)) throw new TypeError("a string tensor's data must be an array of strings");
    } else if (Array.isArray(data) && !holdsBits) {
      data = array.from(data, type.endsWith("int64") ? BigInt : Number);
    } else if (type === "uint8" && data instanceof Uint8ClampedArray) {
      data = Uint8Array.from(data);
    } else if (type === "float16" && data instanceof Uint16Array) {
      data = new Half(data.buffer, data.byteOffset, data.length);
    } else if (!(data instanceof array)) {
      throw new TypeError(`a ${type} tensor's data must be a ${array.name}`);
    }
    const size = data.length / (type.startsWith("complex") ? 2 : 1);
    dims ??= [size];
    if (!dims.every((dim) => Number.isSafeInteger(dim) && dim >= 0) || dims.reduce((a, b) => a * b, 1) !== size)
      throw new RangeError(`the dimensions [${dims}] do not fit ${size} elements`);
    this.type = /** @type {string} */ (type);
    this.data = data;
    this.dims = dims;
    this.size = size;
    this.location = "cpu";
  }
  async getData() {
    return this.data;
  }
  /** @param {readonly number[]} dims */
  reshape(dims) {
    return new Tensor(this.type, this.data, dims);
  }
  dispose() {}
}

/** @param {any} source A URL, a path, a Blob or bytes. @returns {Promise<Uint8Array>} */
async function bytesOf(source) {
  if (ArrayBuffer.isView(source)) return new Uint8Array(source.buffer, source.byteOffset, source.byteLength);
  if (source?.byteLength !== undefined) return new Uint8Array(source);
  if (source?.arrayBuffer) return new Uint8Array(await source.arrayBuffer());
  if (typeof source !== "string" && !(source instanceof URL)) throw new TypeError("a model is a URL, a path or bytes");
  try {
    if (isFile(source)) {
      const [fs, file] = [await importLate("node:fs"), /^file:/.test(`${source}`) ? new URL(source) : source];
      if (fs.statSync(file).size >= 2 ** 31) throw new Error("it is too large for a 32-bit system");
      return fs.readFileSync(file);
    }
    const response = await fetch(source);
    if (!response.ok) throw new Error(`HTTP status ${response.status}`);
    return new Uint8Array(await response.arrayBuffer());
  } catch (error) {
    throw new WhittleError(IO_ERROR, `cannot read '${source}': ${/** @type {Error} */ (error).message}`);
  }
}

/** @param {unknown} source */
function isFile(source) {
  return node && (typeof source === "string" || source instanceof URL) && !/^(https?|data|blob):/.test(`${source}`);
}

/**
 * An absolute path without dots, or nothing if it leaves the root.
 * @param {string} path
 */
function normalize(path) {
  const parts = [];
  for (const part of path.split("/")) {
    if (part === ".." && parts.pop() === undefined) return;
    if (part !== ".." && part !== "." && part !== "") parts.push(part);
  }
  return `/${parts.join("/")}`;
}

/**
 * In node, reads external weights from the model's folder, as the native library does.
 * @param {string|URL} model
 */
async function neighboursOf(model) {
  const [fs, paths, urls] = await Promise.all(["node:fs", "node:path", "node:url"].map(importLate));
  const file = /^file:/.test(`${model}`) ? urls.fileURLToPath(model) : model;
  const folders = [fs.realpathSync(paths.dirname(file)), paths.dirname(fs.realpathSync(file))];
  return (/** @type {string} */ name) => {
    try {
      const real = fs.realpathSync(paths.join(folders[0], name));
      const inside = folders.some((folder) => real.startsWith(paths.join(folder, paths.sep)));
      return inside && fs.statSync(real).isFile() ? fs.readFileSync(real) : undefined;
    } catch {
      return undefined;
    }
  };
}

/** @type {Promise<WebAssembly.Module>|undefined} */
let compiled;

async function compile() {
  const { wasmBinary, whittlePath } = env.wasm;
  const place = whittlePath ?? new URL("whittle.wasm", import.meta.url);
  return WebAssembly.compile(/** @type {BufferSource} */ (await bytesOf(wasmBinary ?? place))).catch(({ message }) => {
    throw new WhittleError(IO_ERROR, `cannot compile ${wasmBinary ? "wasmBinary" : place}: ${message}`);
  });
}

// One instance of the module. Each session has its own, so that releasing it gives its memory back. Growing the
// memory detaches every view of it, so no view is kept.
class Instance {
  /** @type {any} The C API. */
  api;
  /** @type {Map<string, Uint8Array|undefined>} What a model may read while it loads. */
  files = new Map();
  /** @type {((path: string) => Uint8Array|undefined)|undefined} */
  findFile;
  /** @type {any} See threads.mjs. */
  threads;
  /** @type {(() => void)[]} Frees what the present call has made. */
  #cleanups = [];

  async start() {
    compiled ??= compile();
    const module = await compiled.catch((error) => {
      compiled = undefined;
      throw error;
    });
    if (WebAssembly.Module.imports(module).some(({ kind }) => kind === "memory")) {
      const { startThreads } = await importLate(new URL("./threads" + ".mjs", import.meta.url).href);
      this.threads = await startThreads(module, env.wasm.numThreads);
    }
    const file = (/** @type {number} */ number) => [...this.files.values()][number] ?? new Uint8Array();
    const host = {
      file_open: (/** @type {number} */ path) => {
        const name = normalize(this.text(path)) ?? "";
        if (!this.files.has(name)) this.files.set(name, this.findFile?.(name));
        return this.files.get(name) ? [...this.files.keys()].indexOf(name) : -1;
      },
      file_resolve: (/** @type {number} */ path, /** @type {number} */ to, /** @type {number} */ room) => {
        const name = normalize(this.text(path));
        const text = encoder.encode(`${name}\0`);
        if (!name || text.length > room) return false;
        this.bytes(to, room).set(text);
        return true;
      },
      file_size: (/** @type {number} */ number) => file(number).length,
      file_read: (/** @type {number[]} */ ...[number, offset, to, size]) => {
        const part = file(number).subarray(offset, offset + size);
        this.bytes(to, size).set(part);
        return part.length;
      },
      milliseconds: () => performance.timeOrigin + performance.now(),
      random_word: () => BigInt(Math.floor(Math.random() * 2 ** 53)),
      thread_start: this.threads?.start,
    };
    const { exports } = await WebAssembly.instantiate(module, { host, env: { memory: this.threads?.memory } });
    // With threads, the allocator is behind a lock, under other names.
    this.api = { malloc: exports.__wrap_malloc, free: exports.__wrap_free, ...exports };
  }

  /** @param {number} at @param {number} [size] */
  bytes(at, size) {
    return new Uint8Array(this.api.memory.buffer, at >>> 0, size);
  }
  /** @param {number} at @param {number} count */
  words(at, count) {
    return new Uint32Array(this.api.memory.buffer, at >>> 0, count);
  }
  /** @param {number} at @param {number} size */
  text(at, size = this.bytes(at).indexOf(0)) {
    return decoder.decode(this.bytes(at, size).slice());
  }

  /**
   * Calls `work`, and then frees all that it has put into the memory.
   * @template T @param {() => T} work
   */
  scope(work) {
    try {
      return work();
    } finally {
      for (const cleanup of this.#cleanups.splice(0)) cleanup();
    }
  }
  /** @param {ArrayBufferView} array */
  put(array) {
    const at = array.byteLength < 2 ** 31 ? this.api.malloc(array.byteLength + 1) : 0;
    if (!at) throw new WhittleError(OUT_OF_MEMORY, `cannot allocate ${array.byteLength} bytes on a 32-bit system`);
    this.#cleanups.push(() => this.api.free(at));
    this.bytes(at, array.byteLength).set(new Uint8Array(array.buffer, array.byteOffset, array.byteLength));
    return at;
  }
  /** @param {string} text */
  putText(text) {
    return this.put(encoder.encode(`${text}\0`));
  }
  /** @param {number[]} words */
  putWords(words) {
    return this.put(new Uint32Array(words));
  }

  /** @param {number} error */
  check(error) {
    if (!error) return;
    const { api } = this;
    const thrown = new WhittleError(api.whittle_error_code(error), this.text(api.whittle_error_message(error)));
    api.whittle_error_free(error);
    throw thrown;
  }
  /** @param {(result: number) => number} call A function of the C API that gives a handle. */
  make(call) {
    const result = this.putWords([0]);
    this.check(call(result));
    return this.words(result, 1)[0];
  }
  /** @param {number} value */
  own(value) {
    this.#cleanups.push(() => this.api.whittle_value_free(value));
    return value;
  }

  /** @param {number} port @returns {Port} */
  readPort(port) {
    const { api } = this;
    const dimension = (/** @type {unknown} */ _, /** @type {number} */ axis) =>
      this.text(api.whittle_port_dim_name(port, axis)) || Number(api.whittle_port_dim(port, axis));
    return {
      name: this.text(api.whittle_port_name(port)),
      kind: api.whittle_port_kind(port),
      type: api.whittle_port_type(port),
      keyType: api.whittle_port_key_type(port),
      optional: api.whittle_port_is_optional(port) !== 0,
      shape: Array.from({ length: api.whittle_port_rank(port) }, dimension),
    };
  }

  /**
   * It takes the tensors of onnxruntime-common too.
   * @param {any} tensor
   */
  wrapTensor(tensor) {
    if (!tensor?.dims) refuse("it must be a Tensor");
    let { data, dims } = new Tensor(tensor.type, tensor.data, tensor.dims);
    if (tensor.type === "string") {
      const texts = data.map((/** @type {string} */ text) => encoder.encode(text));
      data = new Uint32Array(texts.flatMap((/** @type {Uint8Array} */ text) => [this.put(text), text.length]));
    }
    const [type, shape, at] = [numberOf(tensor.type), this.put(BigInt64Array.from(dims, BigInt)), this.put(data)];
    return this.own(this.make((to) => this.api.whittle_tensor_wrap(type, shape, dims.length, at, data.byteLength, to)));
  }

  /** @param {any} value @param {Port} port @returns {number} */
  wrap(value, port) {
    if (value === undefined || value === null) return 0;
    if (port.kind === TENSOR) return this.wrapTensor(value);
    const items = port.kind === MAP ? [value] : value;
    if (!Array.isArray(items)) refuse("it must be an array");
    if (port.kind === SEQUENCE) {
      const list = this.putWords(items.map((item) => this.wrapTensor(item)));
      return this.own(this.make((to) => this.api.whittle_sequence_wrap(port.type, list, items.length, to)));
    }
    if (!items.every((map) => map instanceof Map)) refuse("a map must be a Map");
    const keys = [...(items[0]?.keys() ?? [])];
    if (!items.every((map) => map.size === keys.length && keys.every((key) => map.has(key))))
      refuse("its maps must have the same keys");
    const parts = [
      new Tensor(TYPES[port.keyType][0], keys),
      new Tensor(
        TYPES[port.type][0],
        items.flatMap((map) => keys.map((key) => map.get(key))),
        port.kind === MAP ? [keys.length] : [items.length, keys.length],
      ),
    ].map((part) => this.wrapTensor(part));
    return this.own(this.make((to) => this.api.whittle_map_wrap(...parts, to)));
  }

  /** @param {number} value @returns {any} A copy. */
  read(value) {
    if (!value) return null;
    const { api } = this;
    const [kind, length] = [api.whittle_value_kind(value), api.whittle_value_count(value)];
    if (kind === SEQUENCE) return Array.from({ length }, (_, at) => this.read(api.whittle_sequence_item(value, at)));
    if (kind !== TENSOR) {
      const [keys, values] = [api.whittle_map_keys(value), api.whittle_map_values(value)].map((part) => this.read(part).data);
      const row = (/** @type {unknown} */ _, /** @type {number} */ index) =>
        new Map([...keys].map((key, at) => [key, values[index * keys.length + at]]));
      return kind === MAP ? row(0, 0) : Array.from({ length }, row);
    }
    const [type, array] = TYPES[api.whittle_value_type(value)];
    const dims = this.bytes(api.whittle_tensor_dims(value), 8 * api.whittle_tensor_rank(value)).slice();
    const { buffer } = this.bytes(api.whittle_tensor_data(value), api.whittle_tensor_size(value)).slice();
    const texts = array === Array && new Uint32Array(buffer);
    const data = texts ? Array.from({ length }, (_, at) => this.text(texts[2 * at], texts[2 * at + 1])) : new array(buffer);
    return new Tensor(type, data, Array.from(new BigInt64Array(dims.buffer), Number));
  }
}

/** @param {Port} port */
const metadataOf = ({ name, kind, type, shape }) => ({ name, isTensor: kind === TENSOR, type: TYPES[type][0], shape });

export class InferenceSession {
  /** @type {Instance|undefined} */
  #instance;
  #handle;
  #inputs;
  #overridable;

  /** @param {Instance} instance @param {number} handle */
  constructor(instance, handle) {
    if (!(instance instanceof Instance)) throw new TypeError("use InferenceSession.create()");
    const { api } = instance;
    const ports = (/** @type {(index: number) => number} */ portAt) => {
      const found = [];
      while (portAt(found.length)) found.push(instance.readPort(portAt(found.length)));
      return found;
    };
    this.#instance = instance;
    this.#handle = handle;
    this.#inputs = ports((index) => api.whittle_session_input(handle, index));
    this.#overridable = ports((index) => api.whittle_session_overridable(handle, index));
    this.inputMetadata = this.#inputs.map(metadataOf);
    this.outputMetadata = ports((index) => api.whittle_session_output(handle, index)).map(metadataOf);
    this.inputNames = this.inputMetadata.map(({ name }) => name);
    this.outputNames = this.outputMetadata.map(({ name }) => name);
  }

  /** @param {any} model @param {any[]} rest */
  static async create(model, ...rest) {
    const numbers = rest.filter((argument) => typeof argument === "number");
    if (numbers.length) model = new Uint8Array(model, numbers[0], numbers[1]);
    /** @type {Options} */
    const options = rest.find((argument) => typeof argument === "object") ?? {};
    const providers = (options.executionProviders ?? []).map((one) => (typeof one === "string" ? one : one.name));
    if (providers.length && !providers.some((name) => /^(wasm|cpu)$/.test(name)))
      refuse(`there is no backend ${providers.join(" or ")}: list "wasm" among the executionProviders`);

    const instance = new Instance();
    const isNamed = (typeof model === "string" || model instanceof URL) && !/^(data|blob):/.test(`${model}`);
    const name = (isNamed && `${model}`.replace(isFile(model) ? /^.*[\\/]/s : /[?#].*|^[^?#]*\//gs, "")) || "model.onnx";
    const external = (options.externalData ?? []).map((one) => (typeof one === "string" ? { path: one, data: one } : one));
    const add = async (/** @type {{path: string, data: unknown}} */ { path, data }) => {
      instance.files.set(normalize(path) ?? path, await bytesOf(data));
    };
    const steps = [instance.start(), ...[{ path: name, data: model }, ...external].map(add)];
    try {
      await Promise.allSettled(steps);
      await Promise.all(steps);
      if (isFile(model)) instance.findFile = await neighboursOf(model);
      const settings = Object.entries({ threads: instance.threads?.count ?? 1, ...options.whittle });
      await tellVerifier("Nwhittle.wasm");
      return instance.scope(() => {
        const list = instance.putWords([...settings.map((pair) => instance.putText(pair.join("="))), 0]);
        const path = instance.putText(name);
        return new InferenceSession(instance, instance.make((to) => instance.api.whittle_session_open(path, list, to)));
      });
    } catch (error) {
      instance.threads?.stop();
      if (error instanceof WhittleError && error.code === NOT_IN_PACKAGE)
        await tellVerifier(`G${/^ +(.*?), at /m.exec(error.message)?.[1] ?? error.message}`);
      throw error;
    } finally {
      instance.files.clear();
    }
  }

  /** @param {Record<string, Value>} feeds @param {any} [fetches] */
  async run(feeds, fetches) {
    const instance = this.#instance ?? refuse("the session has been released");
    if (typeof feeds !== "object" || !feeds) refuse("the feeds must be an object that maps names to tensors");
    const { outputNames } = this;
    const named = Array.isArray(fetches) ? fetches : outputNames.filter((name) => Object.hasOwn(fetches ?? {}, name));
    const wanted = named.length ? [...new Set(named)] : outputNames;
    const chosen = wanted.map((name) => outputNames.indexOf(name));
    if (chosen.includes(-1)) refuse(`'${wanted[chosen.indexOf(-1)]}' is not an output of the model`);
    const ports = [...this.#inputs, ...this.#overridable];
    for (const name of Object.keys(feeds))
      if (!ports.some((port) => port.name === name)) refuse(`'${name}' is not an input of the model`);

    return instance.scope(() => {
      const wrap = (/** @type {Port} */ port) => {
        try {
          return instance.wrap(Object.hasOwn(feeds, port.name) ? feeds[port.name] : null, port);
        } catch (error) {
          if (error instanceof Error) error.message = `input '${port.name}': ${error.message}`;
          throw error;
        }
      };
      const [inputs, indices, outputs] = [ports.map(wrap), chosen, chosen.map(() => 0)].map((list) => instance.putWords(list));
      const { api } = instance;
      instance.check(api.whittle_session_run_with(this.#handle, inputs, ports.length, indices, outputs, chosen.length, 0));
      const values = Array.from(instance.words(outputs, chosen.length), (value) => instance.own(value));
      return Object.fromEntries(wanted.map((name, at) => [name, fillIn(fetches?.[name], instance.read(values[at]), name)]));
    });
  }

  async release() {
    this.#instance?.threads?.stop();
    this.#instance = undefined;
  }
}

/**
 * Copies a result into the caller's tensor, if there is one.
 * @param {any} own @param {any} result @param {string} name
 */
function fillIn(own, result, name) {
  if (!own?.dims) return result;
  if (own.type !== result?.type || `${own.dims}` !== `${result.dims}`)
    refuse(`output '${name}' is ${result?.type} of shape [${result?.dims}], unlike the tensor that was given for it`);
  result.data.forEach((/** @type {unknown} */ element, /** @type {number} */ at) => (own.data[at] = element));
  return own;
}

export default { InferenceSession, Tensor, env };
