/** The things that the simulated driver keeps track of. */
import type { Explanation, Slice } from "../native/Backend.js"
import type { Allocation, Block } from "./AddressSpace.js"
import type { Properties } from "./properties.js"
import type { TexelObject, Texels } from "./ptx/texture/texels.js"
import type { Dim3, Instance, KernelInfo, Program, Span } from "./ptx/types.js"

/** Thrown inside a call to make it return `status`, or inside stream work to fault the device. */
export class Refusal extends Error {
  constructor(
    readonly status: number,
    readonly explanation?: Explanation
  ) {
    super(explanation?.message)
  }
}

export const refuse = (status: number, message?: string): never => {
  throw new Refusal(status, message === undefined ? undefined : { message })
}

export const hex = (address: number): string => `0x${address.toString(16)}`

export const roundUp = (value: number, step: number): number => Math.ceil(value / step) * step

/** Something that queued work can depend on. */
export interface Usable {
  readonly description: string
  /** Queued or running operations that name it. */
  pending: number
  /** `promised` is allocated by a call that its stream has not reached. */
  state: "promised" | "live" | "released"
}

export interface Device extends Properties {
  readonly ordinal: number
  /** Plain allocations, and what pools have reserved. */
  usedBytes: number
  fault: Refusal | undefined
  /** The handle stays the same through every reset. */
  readonly primary: { readonly handle: number; retains: number; flags: number; context: Context | undefined }
}

export interface Context {
  readonly kind: "context"
  readonly id: number
  readonly device: Device
  flags: number
  cacheConfig: number
  readonly limits: Map<number, number>
  /** Contexts whose memory this one's kernels can reach. */
  readonly peers: Set<Context>
  /** Destroyed streams stay here until their work is done. */
  readonly streams: Set<Stream>
  nullStream: Stream | undefined
  /** What `cuCtxWaitEvent` makes later streams wait for. */
  gates: ReadonlyArray<Mark>
}

/** A point in a stream. */
export interface Mark {
  done: boolean
  /** On the simulated clock, in microseconds. */
  time: number
}

/** Runs for about `milliseconds`, and says whether the work is finished. */
export type Step = (milliseconds: number) => boolean

/** The slices that a launch is given, and those that it has been seen to use. */
export interface Footprint {
  readonly slices: ReadonlyArray<Slice>
  readonly read: Set<Slice>
  readonly written: Set<Slice>
}

/** What a stream or a graph can be asked to do. A graph starts the same work many times. */
export interface Work {
  readonly kind: "kernel" | "copy" | "fill" | "graph" | "record" | "wait" | "allocate" | "free"
  readonly description: string
  readonly uses: ReadonlyArray<Usable>
  /** The places that it takes in a hardware queue; 1 if left out. */
  readonly places?: number
  /** For a kernel, the size of its clusters, if its launch gave one. */
  readonly cluster?: string | undefined
  /** For a kernel, the priority of its launch, if that gave one. */
  readonly priority?: number | undefined
  /** Simulated microseconds. */
  readonly cost: number
  readonly after?: ReadonlyArray<Mark>
  /** For a kernel. */
  readonly footprint?: Footprint
  /** For a copy from page-locked memory. It is called when the copy is queued, and its result when that starts. */
  readonly watchSource?: (() => () => void) | undefined
  /** `ahead` is of the kernels that it directly follows, and that had not ended when it was queued. */
  readonly start?: (ahead?: ReadonlyArray<Footprint>) => Step
  /** Bookkeeping that happens even if the work is abandoned. */
  readonly finish?: () => void
}

export interface Operation {
  readonly work: Work
  readonly mark: Mark
  readonly sequence: number
  step: Step | undefined
  /** Real milliseconds spent on it so far. */
  spent: number
  next: Operation | undefined
}

export interface Stream {
  readonly kind: "stream"
  readonly context: Context
  /** Higher is newer. */
  readonly serial: number
  readonly priority: number
  /** Whether it synchronises with the NULL stream. */
  readonly blocking: boolean
  head: Operation | undefined
  tail: Operation | undefined
  /** Its last unfinished work, not counting the records of events. */
  latest?: Operation | undefined
  /** The places that its operations take in its hardware queue. */
  depth: number
  /** The hardware queue that it was given when it last became busy. */
  queue: HardwareQueue | undefined
  /** Frees that have run, but that no `Synchronize` has shown to their pool. */
  unseenFrees: Array<{ readonly pool: MemoryPool; readonly bytes: number; readonly time: number }>
  holds: number
  destroyed: boolean
  capture: Capture | undefined
  green?: GreenContext
}

export interface HardwareQueue {
  depth: number
}

export interface LaunchAttributes {
  readonly cooperative: boolean
  readonly cluster: Dim3 | undefined
  readonly priority?: number | undefined
  /** Whether it may start before the kernel ahead of it has ended. */
  readonly overlaps?: boolean | undefined
}

export interface Node {
  readonly work: Work
  /** Indices of the nodes that it directly follows. */
  readonly parents: ReadonlyArray<number>
  /** The launch attributes of a kernel node, which outlast a change of its parameters. */
  readonly attributes?: LaunchAttributes
}

export interface Capture {
  readonly origin: Stream
  readonly mode: number
  readonly thread: Thread
  readonly nodes: Array<Node>
  /** For each stream in the capture, the nodes that its next one will follow. */
  readonly frontiers: Map<Stream, ReadonlyArray<number>>
  invalidated: boolean
}

/** What an interprocess event and its imports have in common. */
export interface SharedRecording {
  /** Undefined until one of them is first recorded. */
  marks: ReadonlyArray<Mark> | undefined
  /** Each wakes a machine that has a stream waiting for `marks`. */
  waiters: Set<() => void>
}

export interface Event {
  readonly kind: "event"
  readonly context: Context
  readonly timed: boolean
  /** For an interprocess event. It holds the latest recording, in place of `marks`. */
  readonly shared?: SharedRecording | undefined
  /** Undefined until it is first recorded. */
  marks: ReadonlyArray<Mark> | undefined
  /** The streams that it was last recorded on. */
  streams: ReadonlyArray<Stream>
  captured: { readonly capture: Capture; readonly frontier: ReadonlyArray<number> } | undefined
}

export interface Graph {
  readonly kind: "graph"
  readonly context: Context
  readonly nodes: Array<Node>
  /** The handles of the nodes that were added one by one, in order. */
  readonly handles: Array<number>
}

export interface GraphExec extends Usable {
  readonly kind: "executable graph"
  readonly context: Context
  /** The handle of the graph that it was made from. */
  readonly source: number
  nodes: ReadonlyArray<Node>
  launched: boolean
}

/** A kernel of an image. One that is only machine code may have no known parameter layout. */
export interface KernelEntry extends Omit<KernelInfo, "params"> {
  readonly params: KernelInfo["params"] | undefined
}

/** A parsed image, not yet tied to a device. */
export interface Image {
  /** Whether there is compressed code that the mock could not read. */
  readonly unopened: boolean
  readonly program: Program | undefined
  readonly kernels: ReadonlyMap<string, KernelEntry>
  /** Refuses a device that could not load it. */
  readonly check: (device: Device) => void
}

export interface Module extends Usable {
  readonly kind: "module"
  readonly context: Context
  readonly image: Image
  readonly instance: Instance | undefined
  readonly variables: ReadonlyArray<Allocation>
  /** Handles by kernel name. */
  readonly functions: Map<string, number>
}

export interface Func {
  readonly kind: "function"
  readonly context: Context
  readonly module: Module
  readonly entry: KernelEntry
  /** The attributes that can be set. */
  readonly settings: Map<number, number>
}

export interface CodeLibrary {
  readonly kind: "library"
  readonly image: Image
  readonly modules: Map<Context, Module>
  /** Handles by kernel name. */
  readonly kernels: Map<string, number>
}

export interface LibraryKernel {
  readonly kind: "kernel"
  readonly library: CodeLibrary
  readonly name: string
}

/** Where the JIT's messages go. */
export interface Logs {
  info(text: string): void
  error(text: string): void
}

/** One input of the loader or the linker. */
export interface Unit {
  readonly ptx: string | undefined
  /** Kernels in machine code, and the architectures that it is for. */
  readonly kernels: ReadonlyArray<Pick<KernelEntry, "name" | "params">>
  readonly architectures: ReadonlyArray<number>
  readonly unopened?: boolean | undefined
  /** A function of the device runtime that it calls and does not define. */
  readonly runtimeCall: string | undefined
}

export interface Link {
  readonly kind: "link"
  readonly context: Context
  readonly logs: Logs
  readonly units: Array<Unit>
  hasDeviceRuntime: boolean
  /** The buffer stands for the linked cubin: only its address means anything. */
  output: { readonly buffer: ArrayBuffer; readonly image: Image } | undefined
}

export interface MemoryPool {
  readonly kind: "pool"
  readonly device: Device
  /** Other devices that may reach its memory. */
  readonly access: Set<Device>
  /** Allocations whose free is queued, by the stream that will free them. */
  readonly freeing: Map<Stream, Set<Allocation>>
  reservedBytes: number
  /** What is allocated and has no free queued. */
  usedBytes: number
  /** What has a free queued. */
  freeingBytes: number
  /** What is freed, but cannot go back to the device until a `Synchronize` has shown that. */
  unseenBytes: number
  releaseThreshold: bigint
  destroyed: boolean
}

/** Page-locked host memory. */
export interface Registration extends Usable {
  readonly context: Context
  readonly address: number
  readonly bytes: number
  /** The same memory at the device's addresses, once those have been asked for. */
  mapping?: Allocation
  /** The parts of it that queued copies have yet to read. */
  watchedSources?: Set<Span>
}

export interface CudaArray {
  readonly kind: "array"
  readonly context: Context
  readonly allocation: Allocation
  readonly texels: Texels
  readonly allowsSurfaces: boolean
}

interface TexelEntityOf<Kind> extends Usable, TexelObject {
  readonly kind: Kind
  readonly context: Context
  readonly allocation: Allocation
}

export type TexelEntity = TexelEntityOf<"texture"> | TexelEntityOf<"surface">

export interface PhysicalMemory {
  readonly kind: "physical memory"
  readonly device: Device
  readonly bytes: number
  /** Its handle and its mappings. */
  holders: number
}

/** A range of virtual addresses. */
export interface Reservation {
  readonly block: Block
  readonly bytes: number
  /** One after another, from its start. */
  readonly mappings: Array<PhysicalMemory>
  device: Device | undefined
  /** The part that the device has been given access to. */
  allocation: Allocation | undefined
}

export interface GreenContext {
  readonly kind: "green context"
  /** The primary context, whose memory and kernels it shares. */
  readonly context: Context
  readonly multiprocessors: number
}

export interface Thread {
  readonly name: "main" | "driver"
  /** Context handles. As on the real driver, one can outlive its context. */
  readonly stack: Array<number>
  captureMode: number
}

export interface CublasHandle extends Usable {
  readonly kind: "cuBLAS handle"
  readonly context: Context
  /** The kernels that it has loaded. */
  readonly kernels: Set<string>
}

/** Everything that has a handle. */
export type Entity =
  | Context
  | Stream
  | Event
  | Graph
  | GraphExec
  | Module
  | Func
  | CodeLibrary
  | LibraryKernel
  | Link
  | MemoryPool
  | CublasHandle
  | CudaArray
  | TexelEntity
  | PhysicalMemory
  | GreenContext
