/** A mock machine with one of each resource on it, and a way to run any public export there by its name. */
import * as NodeFileSystem from "@effect/platform-node/NodeFileSystem"
import { mkdtempSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { fileURLToPath } from "node:url"
import { Effect, type Exit, Layer, Stream } from "effect"
import * as Package from "effect-cuda"
import * as Testing from "effect-cuda/testing"
import { afterAll } from "vitest"
import { configLayer, defectsOf, failuresOf, withoutLogs } from "../support/effect.js"
import { safetensors } from "../support/safetensors.js"

export type Copy = typeof Package & typeof Testing

export const thisCopy: Copy = { ...Package, ...Testing }

export const ABSENT = fileURLToPath(new URL("absent", import.meta.url))

export const SOURCE = "__global__ void noop(int) {}"

export const PTX = `
.version 8.0
.target sm_75
.address_size 64
.visible .global .align 4 .u32 counter;
.visible .entry take(.param .u64 data, .param .align 8 .b8 value[8]) { ret; }
`

/** Kernels with the parameters of those that `Elementwise.make` and `Reduction.make` compile for these definitions. */
const EXPRESSIONS_PTX = `
.version 8.0
.target sm_75
.address_size 64
.visible .entry elementwise(.param .u64 n, .param .u64 x, .param .u64 y, .param .f32 a) { ret; }
.visible .entry reduceParts(
  .param .u64 rows, .param .u64 n, .param .u64 part, .param .u32 team, .param .u64 to, .param .u64 x, .param .f32 a
) { ret; }
.visible .entry reducePartials(.param .u64 n, .param .u32 parts, .param .u64 from, .param .u64 to, .param .f32 a) { ret; }
`

const variables = { inputs: { x: "f32" }, scalars: { a: "f32" }, preamble: "" } as const

export const definitions = {
  elementwise: { ...variables, outputs: { y: "f32" }, body: "y = a * x" },
  reduction: {
    ...variables,
    output: "f32",
    accumulator: "f64",
    map: "a * x",
    reduce: "a + b",
    identity: "0",
    finish: "result"
  }
} as const

const makeExpressions = ({ Elementwise, Reduction }: Copy) =>
  Effect.all({
    elementwise: Elementwise.make(definitions.elementwise),
    reduction: Reduction.make(definitions.reduction)
  }).pipe(Effect.provide(Testing.MockCompiler.layer(() => Effect.succeed(EXPRESSIONS_PTX))))

/** A wrong value in place of a path can be a relative path, which must not be written into the checkout. */
const folder = mkdtempSync(join(tmpdir(), "effect-cuda-"))
process.chdir(folder)
afterAll(() => rmSync(folder, { recursive: true, force: true }))

const weightsFile = join(folder, "model.safetensors")
writeFileSync(weightsFile, safetensors({ weight: { dtype: "F32", shape: [4], data: new Float32Array(4) } }))

/** Things to export, and handles from another Layer, which stands for another process. */
const makeShared = ({ Cuda, CudaEvent, DeviceBuffer, Ipc, MockDriver }: Copy) =>
  Effect.gen(function* () {
    const pair = Ipc.shareable(Effect.all([DeviceBuffer.zeros("f32", 4), CudaEvent.make()]))
    const exporter = yield* Layer.build(Layer.provide(Cuda.layer(), MockDriver.layer()))
    const [theirBuffer, theirEvent] = yield* Effect.provide(pair, exporter)
    const [shareableBuffer, shareableEvent] = yield* pair
    const [bufferHandle, eventHandle] = [yield* Ipc.exportBuffer(theirBuffer), yield* Ipc.exportEvent(theirEvent)]
    return { shareableBuffer, shareableEvent, bufferHandle, eventHandle }
  })

const makeFixtures = (copy: Copy) =>
  Effect.gen(function* () {
    const { CudaContext, CudaEvent, CudaGraph, CudaModule, Device, DeviceBuffer, Kernel, Param } = copy
    const context = yield* CudaContext.CudaContext
    const module = yield* CudaModule.load(PTX)
    const signature = [Param.ptr("f32"), Param.struct({ pair: Param.vector("i32", 2) })] as const
    const kernel = yield* Kernel.get(module, "take", signature)
    const buffer = yield* DeviceBuffer.zeros("f32", 4)
    const other = yield* DeviceBuffer.zeros("f32", 4)
    const work = DeviceBuffer.fill(buffer, 1)
    const { reserved: partition } = yield* copy.Partition.reserve(16)
    const [communicator] = yield* copy.Communicator.makeAll([context])
    return {
      ...(yield* makeExpressions(copy)),
      ...(yield* makeShared(copy)),
      weightsFile,
      outputFile: join(folder, "output.bin"),
      single: yield* DeviceBuffer.slice(other, 0, 1),
      bias: yield* DeviceBuffer.slice(buffer, 0, 1),
      index: yield* DeviceBuffer.zeros("i32", 1),
      partition,
      communicator,
      id: yield* copy.Communicator.makeId,
      array: yield* copy.CudaArray.make("f32", { width: 2, height: 2 }),
      row: yield* DeviceBuffer.zeros("f32", 8),
      growable: yield* copy.GrowableBuffer.make("f32", { maxLength: 4 }),
      context,
      module,
      signature,
      kernel,
      buffer,
      work,
      device: context.device,
      peer: yield* CudaContext.make(yield* Device.get(1)),
      library: yield* copy.CudaLibrary.load(PTX),
      other,
      address: yield* DeviceBuffer.unsafeAddress(buffer),
      structs: yield* copy.StructBuffer.view(buffer, signature[1]),
      pinned: yield* copy.PinnedBuffer.make("f32", 4),
      stream: yield* copy.CudaStream.make(),
      event: yield* Effect.tap(CudaEvent.make(), CudaEvent.record),
      graph: yield* CudaGraph.capture(work),
      prepared: yield* Kernel.prepare(kernel, { grid: 1, block: 1 }, buffer, { pair: [1, 2] }),
      report: yield* copy.Capability.probe,
      reason: new copy.FallbackReason.FallbackReason({ code: "DeviceUnavailable", detail: "none" }),
      ptxFile: fileURLToPath(new URL("../fixtures/cluster.ptx", import.meta.url)),
      sourceFile: fileURLToPath(new URL("../fixtures/cluster.cu", import.meta.url))
    }
  })

export type Fixtures = Effect.Effect.Success<ReturnType<typeof makeFixtures>>

/** Arguments are checked before the service is asked, and a real one would start a process for each compile. */
const noCompiler = Testing.MockCompiler.layer(() =>
  Effect.fail(new Package.CudaError.LibraryMissing({ message: "none", library: "nvrtc", tried: [] }))
)

/** Runs `body` on a fresh machine that has every service. A compile there is `LibraryMissing`. */
export const onMachine = <A, E, R>(body: (fixtures: Fixtures) => Effect.Effect<A, E, R>, copy = thisCopy) =>
  Effect.flatMap(makeFixtures(copy), body).pipe(
    Effect.scoped,
    Effect.provide(
      Layer.mergeAll(
        copy.Cuda.layer(),
        copy.ContextCache.layer,
        copy.Cublas.layer(),
        copy.Nccl.layer(),
        noCompiler
      ).pipe(
        Layer.provideMerge(copy.MockDriver.layer({ devices: [{}, {}] })),
        Layer.provideMerge(NodeFileSystem.layer),
        Layer.provideMerge(configLayer({ ZERO: "0", ABSENT, EFFECT_CUDA_LIBRARY: ABSENT }))
      )
    ),
    withoutLogs
  )

type Unchecked = (...args: ReadonlyArray<unknown>) => unknown

/**
 * The examples name an nvcc that does not exist, which is no mistake in their arguments. Any other error is the compile's,
 * and not in the Layer's type, so it counts as thrown: only a refusal passes.
 */
const compileWith = (layer: Layer.Layer<Package.Compiler.Compiler>) =>
  Package.Compiler.compile("__global__ void nothing() {}", { architecture: "compute_80" }).pipe(
    Effect.catchTag("LibraryMissing", () => Effect.void),
    Effect.orDie,
    Effect.provide(layer)
  )

/** Does what a program would with an export's result, since that is when most mistakes surface. */
const putToUse = (name: string, result: unknown, fixtures: Fixtures): Effect.Effect<unknown, unknown> => {
  const { buffer, communicator, module, other, signature } = fixtures
  const { group, receive, send } = Package.Communicator
  const uses: ReadonlyArray<readonly [applies: boolean, use: (result: never) => unknown]> = [
    [name.startsWith("Param."), (param) => Effect.orDie(Package.Kernel.get(module, "take", [signature[0], param]))],
    [
      name.includes("Driver.layer"),
      (layer) => Effect.provide(Effect.ignore(Package.Device.list), layer as Layer.Layer<never>)
    ],
    [/^(Nvcc|MockCompiler)\./.test(name), compileWith],
    [name === "Communicator.send", (call) => group([call, receive(communicator, { to: other, peer: 0 })])],
    [name === "Communicator.receive", (call) => group([call, send(communicator, { from: buffer, peer: 0 })])],
    [Layer.isLayer(result), (layer) => Layer.build(layer)],
    [name === "Capability.decide", Effect.succeed],
    [name === "FallbackReason.fromError", Effect.succeed],
    [Effect.isEffect(result), (effect) => effect],
    [name.startsWith("Pipeline."), (stream) => Stream.runDrain(stream)]
  ]
  const use = uses.find(([applies]) => applies)?.[1] ?? Effect.succeed
  return use(result as never) as Effect.Effect<unknown, unknown>
}

export interface Outcome {
  readonly failures: ReadonlyArray<unknown>
  /** What was thrown, at once or later. */
  readonly defects: ReadonlyArray<unknown>
}

export const outcomeOf = (exit: Exit.Exit<unknown, unknown>): Outcome =>
  exit._tag === "Success"
    ? { failures: [], defects: [] }
    : { failures: failuresOf(exit.cause), defects: defectsOf(exit.cause) }

/** Calls a function, or with no arguments takes an effect or a Layer as it is, and runs the result in a scope. */
export const call = (name: string, args: ReadonlyArray<unknown> | undefined, fixtures: Fixtures) =>
  Effect.suspend(() => {
    const exported = exportNamed(name) as Unchecked
    const result = args === undefined ? exported : exported(...args)
    return putToUse(name, typeof result === "function" ? result(args?.at(-1)) : result, fixtures)
  }).pipe(Effect.scoped, Effect.exit, Effect.map(outcomeOf))

export const exportNamed = (name: string): unknown => {
  const [module, member] = name.split(".") as [keyof Copy, string]
  return Reflect.get(thisCopy[module], member)
}
