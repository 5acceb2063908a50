/** What a test gives the simulated driver and gets back from it. `MockDriver` re-exports these. */
import type { StatusName } from "../errors/status.js"
import type { DeviceAttribute } from "../native/cuda/deviceAttributes.js"
import type { CallName } from "../native/cuda/signatures.js"

/** One simulated device. */
export interface DeviceOptions {
  /** What `device.name` gives. */
  readonly name?: string | undefined
  /** In bytes; 16 GiB by default. Host memory is spent only on allocations that are touched. */
  readonly totalMemory?: number | undefined
  /** Its generation. The default is 9.0. */
  readonly computeCapability?: { readonly major: number; readonly minor: number } | undefined
  /** Overrides by name, such as `{ memoryPoolsSupported: 0 }`. */
  readonly attributes?: { readonly [Name in keyof typeof DeviceAttribute]?: number } | undefined
  /** Whether it can reach other devices and be reached by them; true by default. */
  readonly peerAccess?: boolean | undefined
  /** Makes it a MIG instance, a partition of a GPU. Its UUID starts with `MIG-`, and `peerAccess` defaults to false. */
  readonly mig?: boolean | undefined
}

/** The machine to simulate. */
export interface Options {
  /** One default device if left out. An empty array is a machine with a driver and no GPU. */
  readonly devices?: ReadonlyArray<DeviceOptions> | undefined
  /** Simulates a machine with no driver library. */
  readonly libraryMissing?: boolean | undefined
  /** As `cuDriverGetVersion` gives it: 12040 for CUDA 12.4. The default is 13000. */
  readonly driverVersion?: number | undefined
  /** JavaScript to run in place of the kernels of these names. */
  readonly kernels?: Readonly<Record<string, StandIn>> | undefined
  /** Calls to fail, counted from the start. */
  readonly failures?: ReadonlyArray<Failure> | undefined
  /** Makes a race on shared memory a `DeviceFault`. */
  readonly detectRaces?: boolean | undefined
  /** Instructions that one thread may execute before it is taken to be in an endless loop. */
  readonly instructionBudget?: number | undefined
  /** Receives what kernels `printf`. The default writes to standard output. */
  readonly print?: ((text: string) => void) | undefined
}

/** A `CUresult`, as a number or by name, such as `"OUT_OF_MEMORY"`. */
export type Code = number | StatusName | `CUDA_ERROR_${StatusName}`

type Unversioned<Name> = Name extends `${infer Plain}_v2` ? Plain : never

/** A driver call to fail. The failed call has no other effect. */
export interface Failure {
  /** The driver function's name, with or without its version suffix, such as `_v2`. */
  readonly call: CallName | Unversioned<CallName>
  /** The status that it gives: a `CUresult`, as a number or by name, such as `"OUT_OF_MEMORY"`. */
  readonly code: Code
  /** The first call to fail, counting from 1, which is the default. */
  readonly nth?: number | undefined
  /** How many calls in a row fail: 1 by default, `Infinity` for all. */
  readonly times?: number | undefined
}

/** A device fault to simulate. */
export interface Fault {
  /** The ordinal; 0 by default. */
  readonly device?: number | undefined
  /** A code that outlasts a reset; `"ILLEGAL_ADDRESS"` by default. */
  readonly code?: Code | undefined
  /** Words for the fault, which the error then carries. */
  readonly message?: string | undefined
}

/** Something that was acquired and is still live. */
export interface Leak {
  /** What sort of thing it is. */
  readonly kind:
    | "context"
    | "primary context"
    | "peer access"
    | "module"
    | "library"
    | "link"
    | "memory"
    | "pool"
    | "pinned memory"
    | "stream"
    | "event"
    | "graph"
    | "executable graph"
  /** Which one it is, for a person to read. */
  readonly description: string
}

/** Something that a real driver lets pass, at the price of a stall, corrupt memory or a crash. */
export interface Violation {
  /** What sort of mistake it is. */
  readonly kind:
    | "blocking call"
    | "released while in use"
    | "use after release"
    | "use before allocation"
    | "host memory lost"
    | "invalid argument"
  /** For a mistake that has no kind of its own, and is reported under the nearest: which one it is. */
  readonly finding?:
    | "outside slice"
    | "write to read-only argument"
    | "shuffle outside mask"
    | "overlap without wait"
    | "pinned array changed"
  /** What happened, for a person to read. */
  readonly description: string
}

/** One call into the driver. */
export interface Call {
  /** The driver function, with its version suffix if it has one. */
  readonly name: CallName
  /** An out parameter appears as the value it held afterwards. */
  readonly args: ReadonlyArray<number | string | Uint8Array>
  /** What it gave, a `CUresult`. Success is 0. */
  readonly status: number
  /** `"main"` runs the event loop; `"driver"` takes the slow calls. */
  readonly thread: "main" | "driver"
}

/** The array that holds each element type. `f16` and `bf16` are raw bits. */
export interface Arrays {
  i8: Int8Array
  u8: Uint8Array
  i16: Int16Array
  u16: Uint16Array
  i32: Int32Array
  u32: Uint32Array
  i64: BigInt64Array
  u64: BigUint64Array
  f16: Uint16Array
  bf16: Uint16Array
  f32: Float32Array
  f64: Float64Array
  bool: Uint8Array
}

/** One launch, as a stand-in sees it. Parameters are numbered from 0. */
export interface StandInLaunch {
  /** How many blocks there are along each axis. */
  readonly grid: readonly [x: number, y: number, z: number]
  /** How many threads a block has along each axis. */
  readonly block: readonly [x: number, y: number, z: number]
  /** Threads in the whole grid. */
  readonly threads: number
  /** Dynamic shared memory per block. */
  readonly sharedBytes: number
  /** A scalar parameter. A `bool` is 0 or 1, and a pointer's address is a `"u64"`. */
  readonly scalar: <Type extends keyof Arrays>(index: number, type: Type) => Arrays[Type][number]
  /** The bytes of a parameter passed by value. */
  readonly struct: (index: number) => DataView
  /**
   * The device memory behind a pointer parameter, or at an address: `length` elements, or all up to the end of the
   * allocation. Indexing outside it is a device fault.
   */
  readonly array: <Type extends keyof Arrays>(pointer: number | bigint, type: Type, length?: number) => Arrays[Type]
}

/**
 * JavaScript in place of a kernel. It does the work of a whole launch, synchronously, when the stream reaches it.
 * Throwing is a device fault.
 *
 * ```ts
 * const clear: MockDriver.StandIn = (launch) => void launch.array(0, "f32").fill(0)
 * const Machine = MockDriver.layer({ kernels: { clear } })
 * ```
 */
export type StandIn = (launch: StandInLaunch) => void
