// The workers of a package for wasm32-threads. This file is both their script and what starts them.

const NAME = "whittle-helper";
const node = Reflect.get(globalThis, "process")?.versions?.node && !Reflect.get(globalThis, "document");
const importLate = (/** @type {string} */ name) => import(/* webpackIgnore: true */ /* @vite-ignore */ name);
const nodeThreads = node ? await importLate("node:worker_threads") : undefined;

/** @param {any} port @param {(message: any) => void} listen */
function onMessage(port, listen) {
  if (node) port.on("message", listen);
  else port.onmessage = (/** @type {MessageEvent} */ { data }) => listen(data);
}

/** @param {number|undefined} wanted */
async function threadCount(wanted) {
  if (!node && !globalThis.crossOriginIsolated) return 1;
  const cores = node ? (await importLate("node:os")).cpus().length : navigator.hardwareConcurrency;
  return wanted || Math.max(1, Math.min(4, Math.ceil(cores / 2)));
}

/**
 * A worker starts only while its page is idle, so all are started before the session that asks for them.
 * @param {WebAssembly.Module} module @param {number|undefined} wanted
 */
export async function startThreads(module, wanted) {
  // In pages of 64 KiB. runtime/cmake/Web.cmake has the same sizes.
  const memory = new WebAssembly.Memory({ initial: 32, maximum: 65536, shared: true });
  const count = await threadCount(wanted);
  const script = new URL(import.meta.url);
  const workers = Array.from({ length: count - 1 }, () =>
    node ? new nodeThreads.Worker(script, { workerData: NAME, execArgv: [] }) : new Worker(script, { type: "module", name: NAME }),
  );
  const stop = () => workers.forEach((worker) => worker.terminate());
  const prepare = (/** @type {any} */ worker) =>
    new Promise((resolve, reject) => {
      onMessage(worker, resolve);
      if (node) worker.on("error", reject);
      else worker.onerror = () => reject(new Error(`cannot start a worker from ${script}`));
      worker.postMessage({ module, memory });
    });
  await Promise.all(workers.map(prepare)).catch((error) => {
    stop();
    throw error;
  });
  // Otherwise node would not exit until the session is released.
  if (node) workers.forEach((worker) => worker.unref());
  const idle = [...workers];
  const start = (/** @type {number} */ thread, /** @type {number} */ stackEnd) => {
    const worker = idle.pop();
    worker?.postMessage({ thread, stackEnd });
    return worker !== undefined;
  };
  return { memory, count, start, stop };
}

if ((node ? nodeThreads.workerData : Reflect.get(globalThis, "name")) === NAME) {
  const port = node ? nodeThreads.parentPort : globalThis;
  /** @type {any} */
  let exports;
  onMessage(port, ({ module, memory, thread, stackEnd }) => {
    if (module) {
      // A helper calls the host only for the time, which has to be on the main thread's clock.
      const clock = { milliseconds: () => performance.timeOrigin + performance.now() };
      const host = new Proxy(clock, { get: () => clock.milliseconds });
      exports = new WebAssembly.Instance(module, { host, env: { memory } }).exports;
      port.postMessage("ready");
    } else {
      exports.__stack_pointer.value = stackEnd;
      exports.thread_main(thread);
    }
  });
}
