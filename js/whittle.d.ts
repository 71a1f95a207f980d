// The part of onnxruntime-web's API that whittle.mjs has, and what it adds.

export interface DataTypeMap {
  float32: Float32Array;
  float64: Float64Array;
  /** Bits, or a Float16Array where the engine has that type. */
  float16: Uint16Array;
  int8: Int8Array;
  int16: Int16Array;
  int32: Int32Array;
  int64: BigInt64Array;
  uint8: Uint8Array;
  uint16: Uint16Array;
  uint32: Uint32Array;
  uint64: BigUint64Array;
  bool: Uint8Array;
  string: string[];
  /** Bits. */
  bfloat16: Uint16Array;
  /** A real and an imaginary part for each element. */
  complex64: Float32Array;
  complex128: Float64Array;
  /** From here on, an element is the low bits of one byte. */
  float8e4m3fn: Uint8Array;
  float8e4m3fnuz: Uint8Array;
  float8e5m2: Uint8Array;
  float8e5m2fnuz: Uint8Array;
  float8e8m0: Uint8Array;
  float4e2m1: Uint8Array;
  int4: Uint8Array;
  uint4: Uint8Array;
  int2: Uint8Array;
  uint2: Uint8Array;
}

export class Tensor<T extends Tensor.Type = Tensor.Type> {
  constructor(
    type: T,
    data: DataTypeMap[T] | Uint8ClampedArray | readonly (number | bigint | boolean)[],
    dims?: readonly number[],
  );
  constructor(data: DataTypeMap[T] | Uint8ClampedArray | readonly boolean[], dims?: readonly number[]);
  readonly type: T;
  readonly data: DataTypeMap[T];
  readonly dims: readonly number[];
  readonly size: number;
  readonly location: "cpu";
  getData(): Promise<DataTypeMap[T]>;
  reshape(dims: readonly number[]): Tensor<T>;
  dispose(): void;
}

export namespace Tensor {
  type Type = keyof DataTypeMap;
  type DataType = DataTypeMap[Type];
}
export type TypedTensor<T extends Tensor.Type> = Tensor<T>;

export type ValueMap = Map<string | bigint | number, string | bigint | number>;
/** A tensor, a sequence, a map, a sequence of maps, or an empty optional. */
export type Value = Tensor | Tensor[] | ValueMap | ValueMap[] | null;

export class InferenceSession {
  private constructor();
  /** A string is a URL, or in node a file's path too. */
  static create(
    model: string | URL | ArrayBufferLike | Uint8Array,
    options?: InferenceSession.SessionOptions,
  ): Promise<InferenceSession>;
  static create(
    model: ArrayBufferLike,
    byteOffset: number,
    byteLength?: number,
    options?: InferenceSession.SessionOptions,
  ): Promise<InferenceSession>;
  readonly inputNames: readonly string[];
  readonly outputNames: readonly string[];
  readonly inputMetadata: readonly InferenceSession.ValueMetadata[];
  readonly outputMetadata: readonly InferenceSession.ValueMetadata[];
  /** For a model with other outputs than tensors, call it as `run<Value>(...)`. */
  run<Output extends Value = Tensor>(
    feeds: InferenceSession.FeedsType,
    fetches?: InferenceSession.FetchesType | InferenceSession.RunOptions,
    options?: InferenceSession.RunOptions,
  ): Promise<Record<string, Output>>;
  release(): Promise<void>;
}

export namespace InferenceSession {
  type FeedsType = { readonly [name: string]: Value };
  type FetchesType = readonly string[] | { readonly [name: string]: Tensor | null };
  type OnnxValueMapType = Record<string, Tensor>;
  type ReturnType = OnnxValueMapType;
  interface RunOptions {
    logSeverityLevel?: number;
    logVerbosityLevel?: number;
    tag?: string;
  }
  interface ValueMetadata {
    readonly name: string;
    readonly isTensor: boolean;
    readonly type: Tensor.Type;
    /** A dimension is its size, its name, or -1. */
    readonly shape: readonly (number | string)[];
  }
  interface SessionOptions {
    /** One of them has to be "wasm" or "cpu". */
    executionProviders?: readonly (string | { readonly name: string })[];
    externalData?: readonly (string | { path: string; data: string | Blob | ArrayBufferLike | Uint8Array })[];
    /** Options of whittle_session_open(), such as `seed`, `memory_limit` and `timeout_ms`. */
    whittle?: Record<string, string | number>;
    /** onnxruntime-web's other options only tune, and have no effect. */
    [option: string]: unknown;
  }
}

/** A session's errors. The code is a whittle_code of whittle.h. */
export class WhittleError extends Error {
  readonly code: number;
}

export const env: {
  wasm: {
    /** Only in a package for wasm32-threads. The default, 0, is half of the cores, and at most 4. */
    numThreads?: number;
    /** The module itself, where a bundler or a policy keeps it from being fetched. */
    wasmBinary?: ArrayBufferLike | Uint8Array;
    /** Where whittle.wasm is, if not beside the script. */
    whittlePath?: string | URL;
    [option: string]: unknown;
  };
  [option: string]: unknown;
};

declare const whittle: { InferenceSession: typeof InferenceSession; Tensor: typeof Tensor; env: typeof env };
export default whittle;
