/** One right call of everything public, with every option given. The sweeps start from these and spoil them. */
import { brotliCompressSync } from "node:zlib"
import { Effect, Layer, Stream } from "effect"
import { Communicator, Param } from "effect-cuda"
import { integerConfig, stringConfig } from "../support/effect.js"
import { ABSENT, definitions, type Fixtures, PTX, SOURCE } from "./fixtures.js"

const jit = { maxRegisters: 32, optimizationLevel: 4, debugInfo: false, lineInfo: false, verbose: false }

const launch = {
  grid: [2, 1],
  block: 1,
  sharedBytes: 0,
  cooperative: false,
  cluster: 1,
  priority: 0,
  overlapPrevious: false
}

const flags = {
  scheduling: "auto",
  localMemoryResizeToMax: false,
  coredump: false,
  userCoredump: false,
  syncMemoryOperations: false
}

const compile = {
  architecture: "sm_90",
  fileName: "kernel.cu",
  defines: { N: 1 },
  includePaths: [ABSENT],
  headers: { "a.h": "" },
  names: ["noop"],
  standard: "c++17",
  fastMath: false,
  lineInfo: false,
  relocatable: false,
  maxRegisters: 32,
  flags: ["-w"]
}

const needs = {
  device: 0,
  minComputeCapability: { major: 7, minor: 0 },
  requiredKernels: ["a"],
  verifiedKernels: ["a"]
}

const failure = { call: "cuMemGetInfo", code: "UNKNOWN", nth: 1, times: 1 }

const machine = {
  devices: [
    {
      name: "GPU",
      totalMemory: 2 ** 30,
      computeCapability: { major: 9, minor: 0 },
      attributes: { warpSize: 32 },
      peerAccess: true
    }
  ],
  libraryMissing: false,
  driverVersion: 13000,
  kernels: { noop: () => {} },
  failures: [failure],
  detectRaces: false,
  instructionBudget: 1000,
  print: () => {}
}

const built = {
  format: 1,
  kernels: { take: { symbol: "take", optional: false, signature: [Param.ptr(), Param.u64] } },
  variables: { counter: { symbol: "counter", type: "u32" }, same: { symbol: "counter", element: Param.u32 } },
  code: [{ architecture: "compute_75", brotli: brotliCompressSync(PTX).toString("base64") }]
}

const checking = { strict: true }

const nothing = () => Effect.void

const progress = { onProgress: nothing }

const shape = { width: 2, height: 1, depth: 1, channels: 2 }

const sampling = {
  filter: "linear",
  addressMode: "border",
  borderColor: [1],
  normalizedCoordinates: false,
  normalizedValues: false
}

const tiling = {
  ...{ dimensions: [1, 1, 1], box: [4, 1, 1], strides: [4, 4], elementStrides: [1, 1, 1] },
  ...{ swizzle: 32, interleave: 16, l2Promotion: 64, fill: "zero", tf32: false, readOnly: true }
}

const product = {
  ...{ m: 1, n: 1, k: 2, transposeA: false, transposeB: true, lda: 2, ldb: 2, ldc: 1 },
  ...{ batch: 2, strideA: 2, strideB: 0, strideC: 1, alpha: 2, beta: 1, activation: "relu", tf32: false }
}

/** The arguments of each function. Where the call gives a function, that gets the last one. */
export const examples = (the: Fixtures): Readonly<Record<string, ReadonlyArray<unknown>>> => {
  const { buffer, communicator, context, device, event, graph, kernel, library, module, other, pinned, stream } = the
  const launchArguments = [kernel, launch, buffer, { pair: [1, 2] }]
  const stages = { setup: Effect.void, run: nothing }
  const element = the.signature[1]
  const values = [{ pair: [1, 2] }, { pair: [3, 4] }]
  const pointerOptions = { nullable: true, elements: "f32" }
  const rows = { from: buffer, to: the.single, rows: 1 }
  const onStream = { priority: 0, partition: the.partition }
  const ends = { from: buffer, to: other }
  return {
    "Ipc.exportBuffer": [the.shareableBuffer],
    "Ipc.exportEvent": [the.shareableEvent],
    "Ipc.importBuffer": [the.bufferHandle, "f32"],
    "Ipc.importEvent": [the.eventHandle],
    "Ipc.shareable": [Effect.void],
    "Blas.matmul": [{ ...product, a: buffer, b: buffer, c: other, bias: the.bias }],
    "Blas.warmUp": [[{ ...product, type: "f32", resultType: "f32", bias: true }]],
    "BuiltModule.load": [built],
    "Capability.decide": [the.report, needs],
    "Communicator.allGather": [communicator, ends],
    "Communicator.allReduce": [communicator, { ...ends, op: "sum" }],
    "Communicator.broadcast": [communicator, { ...ends, root: 0 }],
    "Communicator.group": [[Communicator.allGather(communicator, ends)]],
    "Communicator.make": [{ id: the.id, rank: 0, size: 1, timeout: "1 minute" }],
    "Communicator.makeAll": [[context, the.peer], { timeout: "1 minute" }],
    "Communicator.receive": [communicator, { to: other, peer: 0 }],
    "Communicator.reduce": [communicator, { ...ends, op: "sum", root: 0 }],
    "Communicator.reduceScatter": [communicator, { ...ends, op: "sum" }],
    "Communicator.send": [communicator, { from: buffer, peer: 0 }],
    "Compiler.compile": [SOURCE, compile],
    "Compiler.compileFile": [the.sourceFile, compile],
    "ContextCache.bind": [0],
    "ContextCache.get": [1],
    "Cublas.layer": [{ library: ABSENT }],
    "Cublas.layerConfig": [{ library: stringConfig("ABSENT") }],
    "Cuda.layer": [{ device: 1 }],
    "Cuda.layerConfig": [{ device: integerConfig("ZERO") }],
    "CudaArray.copy": [
      { from: buffer, fromOrigin: undefined, to: the.array, toOrigin: [0, 0], size: [2, 2], pitch: 2 }
    ],
    "CudaArray.download": [the.array],
    "CudaArray.from": [new Float32Array(4), shape, "f32"],
    "CudaArray.make": ["f32", shape],
    "CudaArray.upload": [the.array, new Float32Array(4)],
    "CudaContext.apiVersion": [context],
    "CudaContext.destroy": [the.peer],
    "CudaContext.enablePeerAccess": [context, the.peer],
    "CudaContext.getAllFlags": [context],
    "CudaContext.getCacheConfig": [context],
    "CudaContext.getFlags": [context],
    "CudaContext.getLimit": [context, "stackSize"],
    "CudaContext.getSharedMemoryConfig": [context],
    "CudaContext.guard": [context],
    "CudaContext.isValid": [context],
    "CudaContext.make": [device, { ...flags, mapHost: true }],
    "CudaContext.memoryInfo": [context],
    "CudaContext.push": [context],
    "CudaContext.pushCurrent": [context],
    "CudaContext.recordEvent": [context, event],
    "CudaContext.requireCurrent": [context],
    "CudaContext.setCacheConfig": [context, "preferL1"],
    "CudaContext.setCurrent": [context],
    "CudaContext.setLimit": [context, "stackSize", 2048],
    "CudaContext.setSharedMemoryConfig": [context, "fourByteBankSize"],
    "CudaContext.streamPriorityRange": [context],
    "CudaContext.synchronize": [context],
    "CudaContext.trimMemory": [context],
    "CudaContext.unsafeBorrow": [context.handle],
    "CudaContext.use": [Effect.void, context],
    "CudaContext.waitEvent": [context, event],
    "CudaContext.withCurrent": [context, () => {}],
    "CudaError.isCudaError": [new Error()],
    "CudaEvent.elapsed": [event, event],
    "CudaEvent.make": [{ timing: true }],
    "CudaEvent.query": [event],
    "CudaEvent.record": [event],
    "CudaEvent.synchronize": [event],
    "CudaEvent.timed": [Effect.void],
    "CudaGraph.capture": [the.work, { parallel: true }],
    "CudaGraph.captureWithResult": [the.work, { parallel: true }],
    "CudaGraph.launch": [graph],
    "CudaGraph.update": [graph, the.work],
    "CudaLibrary.global": [library, "counter", "u32"],
    "CudaLibrary.load": [PTX, jit],
    "CudaModule.fromFile": [the.ptxFile, jit],
    "CudaModule.fromSource": [SOURCE, compile],
    "CudaModule.fromSourceFile": [the.sourceFile, compile],
    "CudaModule.global": [module, "counter", "u32"],
    "CudaModule.link": [[PTX], jit],
    "CudaModule.load": [PTX, jit],
    "CudaStream.isolated": [Effect.void, onStream],
    "CudaStream.make": [onStream],
    "CudaStream.query": [stream],
    "CudaStream.synchronize": [stream],
    "CudaStream.unsafeBorrow": [0n],
    "CudaStream.unsafeSubmit": [{ reads: [buffer], writes: [other] }, () => {}],
    "CudaStream.use": [Effect.void, stream],
    "CudaStream.waitEvent": [stream, event],
    "Device.canAccessPeer": [device, the.peer.device],
    "Device.get": [0],
    "Device.getAttribute": [device, "warpSize"],
    "DeviceBuffer.copy": [{ from: pinned, to: other }],
    "DeviceBuffer.copy2D": [{ from: buffer, to: other, width: 2, height: 2, fromPitch: 2, toPitch: 2 }],
    "DeviceBuffer.download": [buffer, new Float32Array(4)],
    "DeviceBuffer.downloadWith": [buffer, nothing],
    "DeviceBuffer.fill": [buffer, 1],
    "DeviceBuffer.from": [new Float32Array(4), "f32"],
    "DeviceBuffer.fromFile": [the.weightsFile, "f32", { ...progress, offset: 8, length: 2 }],
    "DeviceBuffer.get": [buffer, 1],
    "DeviceBuffer.make": ["f32", 4],
    "DeviceBuffer.reinterpret": [buffer, "u8"],
    "DeviceBuffer.slice": [buffer, 0, 2],
    "DeviceBuffer.toFile": [buffer, the.outputFile, { ...progress, offset: 8 }],
    "DeviceBuffer.unsafeAddress": [buffer],
    "DeviceBuffer.unsafeBorrow": [the.address, "f32", 4],
    "DeviceBuffer.upload": [buffer, pinned],
    "DeviceBuffer.uploadWith": [buffer, nothing],
    "DeviceBuffer.withTemporary": ["f32", 4, nothing],
    "DeviceBuffer.zeros": ["f32", 4],
    "Elementwise.convert": [{ from: the.single, to: the.index }],
    "Elementwise.make": [definitions.elementwise, compile],
    "Elementwise.run": [the.elementwise, { x: buffer, y: other, a: 2 }],
    "Fallback.preferGpu": [Layer.effectDiscard(Effect.fail(the.reason)), Layer.empty, needs],
    "Fallback.requireGpu": [Layer.empty, needs],
    "FallbackReason.fromError": [the.reason],
    "GrowableBuffer.grow": [the.growable, 2],
    "GrowableBuffer.make": ["f32", { maxLength: 4, length: 1 }],
    "Half.decode": ["f16", new Uint16Array(2)],
    "Half.encode": ["f16", [1, 2]],
    "Kernel.cover": [1000, 256],
    "Kernel.driverName": [kernel],
    "Kernel.fromSource": [SOURCE, "noop", [Param.i32], compile, checking],
    "Kernel.fromSourceFile": [the.sourceFile, "noop", [Param.i32], compile, checking],
    "Kernel.get": [module, "take", the.signature, checking],
    "Kernel.getAttribute": [kernel, "registers"],
    "Kernel.launch": launchArguments,
    "Kernel.launchPrepared": [[the.prepared]],
    "Kernel.occupancy": [kernel, { block: 32, sharedBytes: 0 }],
    "Kernel.prepare": launchArguments,
    "Kernel.setAttribute": [kernel, "preferredSharedCarveout", 50],
    "Kernel.setCacheConfig": [kernel, "preferL1"],
    "Kernel.suggestBlockSize": [kernel, { sharedBytes: 0, maxBlock: 256 }],
    "MockCompiler.layer": [() => Effect.succeed(PTX)],
    "MockDriver.fail": [failure],
    "MockDriver.failScoped": [failure],
    "MockDriver.hold": [stream],
    "MockDriver.injectFault": [{ device: 1, code: "ILLEGAL_ADDRESS", message: "injected" }],
    "MockDriver.layer": [machine],
    "MockDriver.verify": [Effect.void],
    "NativeDriver.layer": [{ library: ABSENT, copyThreads: 0 }],
    "NativeDriver.layerConfig": [{ library: stringConfig("ABSENT"), copyThreads: integerConfig("ZERO") }],
    "Nccl.layer": [{ library: ABSENT }],
    "Nccl.layerConfig": [{ library: stringConfig("ABSENT") }],
    "Nvcc.layer": [{ program: ABSENT }],
    "Nvcc.layerConfig": [{ program: stringConfig("ABSENT") }],
    "Nvcc.layerWithDiskCache": [{ program: ABSENT, directory: ABSENT, maxBytes: 1 }],
    "Nvrtc.layer": [{ library: ABSENT }],
    "Nvrtc.layerConfig": [{ library: stringConfig("ABSENT") }],
    "Nvrtc.layerWithDiskCache": [{ library: ABSENT, directory: ABSENT, maxBytes: 1 }],
    "Nvtx.layer": [{ library: ABSENT }],
    "Nvtx.layerConfig": [{ library: stringConfig("ABSENT") }],
    "Param.array": [Param.i32, 2],
    "Param.constPtr": ["f32"],
    "Param.constPtrTo": [Param.f32, pointerOptions],
    "Param.nullable": [Param.ptr("f32")],
    "Param.ptr": ["f32"],
    "Param.ptrTo": [Param.f32, pointerOptions],
    "Param.struct": [{ field: Param.i64 }, { align: 8 }],
    "Param.structAt": [{ size: 8, align: 4 }, { field: [4, Param.i32] }],
    "Param.vector": ["i32", 2],
    "Partition.reserve": [8, { from: the.partition }],
    "PinnedBuffer.make": ["f32", 4],
    "PinnedBuffer.onDevice": [pinned],
    "PinnedBuffer.slice": [pinned, 0, 2],
    "PinnedBuffer.synchronize": [pinned],
    "PinnedBuffer.withTemporary": ["f32", 4, nothing],
    "Pipeline.distribute": [[1], { ...stages, contexts: [context] }],
    "Pipeline.download": [buffer, progress],
    "Pipeline.isolated": [Stream.make(1), onStream],
    "Pipeline.map": [
      Stream.make(new Uint8Array(1)),
      { input: "u8", output: "u8", maxLength: 1, outputLength: () => 1, depth: 2, compute: nothing }
    ],
    "Pipeline.ring": [Stream.make(1), { ...stages, depth: 2 }],
    "Pipeline.upload": [buffer, Stream.make(new Uint8Array(16)), progress],
    "Pipeline.use": [Stream.make(1), stream],
    "PrimaryContext.getAllFlags": [device],
    "PrimaryContext.retain": [the.peer.device],
    "PrimaryContext.setFlags": [device, flags],
    "PrimaryContext.state": [device],
    "PrimaryContext.unsafeReset": [device],
    "Reduction.argmax": [{ ...rows, to: the.index }],
    "Reduction.make": [definitions.reduction, compile],
    "Reduction.max": [rows],
    "Reduction.min": [rows],
    "Reduction.run": [the.reduction, { x: buffer, a: 2, to: the.single, rows: 1 }],
    "Reduction.sum": [rows],
    "Safetensors.load": [the.weightsFile, { ...progress, only: ["weight"], as: "bf16" }],
    "StructBuffer.download": [the.structs],
    "StructBuffer.from": [values, element],
    "StructBuffer.make": [element, 2],
    "StructBuffer.slice": [the.structs, 0, 1],
    "StructBuffer.upload": [the.structs, values],
    "StructBuffer.view": [buffer, element],
    "StructBuffer.zeros": [element, 2],
    "Surface.make": [the.array],
    "TensorMap.make": [buffer, tiling],
    "Texture.make": [the.row, { ...sampling, channels: 1, width: 2, height: 1, pitch: 8 }]
  }
}
