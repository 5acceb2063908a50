/** The values that an example in a comment may use without making them. They exist only for the check of its types. */
import type { ChildProcess } from "node:child_process"
import type { Config, Effect, Layer, Stream } from "effect"
import type * as Gpu from "effect-cuda"

type Floats = Gpu.DeviceBuffer.DeviceBuffer<"f32">

type ParticleValue = { readonly position: readonly [number, number, number]; readonly id: number }

/** A service of the application's own. */
interface Search {
  readonly find: (query: string) => Effect.Effect<number>
}

// Modules of the application.
export declare const Kernels: typeof import("../../examples/kernels/basics.js")
export declare const NodeFileSystem: typeof import("@effect/platform-node/NodeFileSystem")

// Buffers.
export declare const a: Floats
export declare const b: Floats
export declare const c: Floats
export declare const x: Floats
export declare const y: Floats
export declare const bias: Floats
export declare const gradients: Floats
export declare const logits: Floats
export declare const scores: Floats
export declare const weights: Floats
export declare const pixels: Gpu.DeviceBuffer.DeviceBuffer<"u8">
export declare const tokens: Gpu.DeviceBuffer.DeviceBuffer<"i32">
export declare const growable: Gpu.GrowableBuffer.GrowableBuffer<"f32">
export declare const image: Gpu.CudaArray.CudaArray<"u8">
export declare const particles: Gpu.StructBuffer.StructBuffer<ParticleValue>
export declare const pinned: Gpu.PinnedBuffer.PinnedBuffer<"f32">

// Code.
export declare const description: Gpu.BuiltModule.Description
export declare const library: Gpu.CudaLibrary.CudaLibrary
export declare const module: Gpu.CudaModule.CudaModule
export declare const Particle: Gpu.Param.Param<ParticleValue>
export declare const ptx: string
export declare const saxpy: Gpu.Kernel.Kernel<[a: number, x: Floats, y: Floats, n: number]>
export declare const source: string
export declare const twice: Gpu.Kernel.Kernel<[from: Floats, to: Floats, n: number]>

// Other resources.
export declare const communicator: Gpu.Communicator.Communicator
export declare const context: Gpu.CudaContext.CudaContext
export declare const contexts: ReadonlyArray<Gpu.CudaContext.CudaContext>
export declare const device: Gpu.Device.Device
export declare const event: Gpu.CudaEvent.CudaEvent
export declare const graph: Gpu.CudaGraph.CudaGraph
export declare const peer: Gpu.CudaContext.CudaContext
export declare const stream: Gpu.CudaStream.CudaStream

// The application's effects, Layers and configuration.
export declare const batches: Stream.Stream<Float32Array>
export declare const body: Stream.Stream<Uint8Array>
export declare const nextToken: (position: number) => Effect.Effect<number, Gpu.CudaError.ResourceError>
export declare const work: Effect.Effect<void, Gpu.CudaError.ResourceError, Gpu.CudaContext.CudaContext>
export declare const CpuSearch: Layer.Layer<Search>
export declare const GpuSearch: Layer.Layer<Search, Gpu.CudaError.InitError, Gpu.Driver.Driver>
export declare const Tracing: Layer.Layer<never>
export declare const ordinal: Config.Config<number>
export declare const place: Config.Config<string>

// Plain data and functions.
export declare const decodeInto: (pixels: Uint8Array) => void
export declare const encode: (pixels: Uint8Array) => Uint8Array
export declare const error: unknown
export declare const height: number
export declare const n: number
export declare const rgba: Uint8Array
export declare const width: number

// Other native code, and other processes.
export declare const addon: { run(): void; transform(address: bigint, stream: bigint): void }
export declare const address: bigint
export declare const child: ChildProcess
export declare const handle: bigint
export declare const id: Uint8Array
export declare const message: unknown
