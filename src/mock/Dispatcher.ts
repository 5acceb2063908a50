/** What happens around every call: argument checks, injected failures, waiting for the GPU, and the log. */
import { setImmediate } from "node:timers/promises"
import { isSticky, Status } from "../errors/status.js"
import type { Explanation } from "../native/Backend.js"
import { CaptureMode } from "../native/cuda/constants.js"
import { type CallArgs, type CallName, IPC_HANDLE_BYTES, signatures } from "../native/cuda/signatures.js"
import { arrayCalls } from "./calls/arrays.js"
import type { Calls } from "./calls/Calls.js"
import { checkBindable, contextCalls } from "./calls/contexts.js"
import { copyCalls } from "./calls/copies.js"
import { deviceCalls } from "./calls/devices.js"
import { functionCalls } from "./calls/functions.js"
import { graphCalls } from "./calls/graphs.js"
import { greenContextCalls } from "./calls/greenContexts.js"
import { hostMemoryCalls } from "./calls/hostMemory.js"
import { ipcCalls } from "./calls/ipc.js"
import { launchCalls } from "./calls/launch.js"
import { memoryCalls } from "./calls/memory.js"
import { moduleCalls } from "./calls/modules.js"
import { nodeCalls } from "./calls/nodes.js"
import { streamCalls } from "./calls/streams.js"
import { tensorMapCalls } from "./calls/tensorMaps.js"
import { textureCalls } from "./calls/textures.js"
import { virtualMemoryCalls } from "./calls/virtualMemory.js"
import type { Machine } from "./Machine.js"
import { Refusal, type Thread } from "./model.js"
import { forbidInStrictCapture } from "./queue.js"
import type { Call } from "./types.js"
import type { Planned } from "./validate.js"

/** The kinds of parameter that the driver's calls have. */
type Kind = (typeof signatures)[CallName][number]
type Argument = CallArgs<CallName>[number]
type Arguments = ReadonlyArray<Argument>

const calls: Calls = {
  ...deviceCalls,
  ...contextCalls,
  ...moduleCalls,
  ...functionCalls,
  ...launchCalls,
  ...memoryCalls,
  ...hostMemoryCalls,
  ...copyCalls,
  ...streamCalls,
  ...graphCalls,
  ...nodeCalls,
  ...tensorMapCalls,
  ...arrayCalls,
  ...textureCalls,
  ...virtualMemoryCalls,
  ...greenContextCalls,
  ...ipcCalls
}

const LOG_LENGTH = 20_000

/** The first driver version with each call that CUDA 12.0 lacks. */
const since: Partial<Record<CallName, number>> = {
  cuFuncGetName: 12030,
  cuGraphAddDependencies_v2: 12030,
  cuFuncGetParamInfo: 12040,
  cuDeviceGetDevResource: 12040,
  cuDevSmResourceSplitByCount: 12040,
  cuDevResourceGenerateDesc: 12040,
  cuGreenCtxCreate: 12040,
  cuGreenCtxDestroy: 12040,
  cuGreenCtxGetDevResource: 12040,
  cuGreenCtxStreamCreate: 12050,
  cuCtxRecordEvent: 12050,
  cuCtxWaitEvent: 12050
}

const waitsForGpu = new Set<CallName>([
  "cuMemFree_v2",
  "cuIpcCloseMemHandle",
  "cuArrayDestroy",
  "cuMemFreeHost",
  "cuMemHostUnregister",
  "cuModuleLoadDataEx",
  "cuModuleUnload",
  "cuLibraryUnload",
  "cuCtxSynchronize",
  "cuCtxDestroy_v2",
  "cuDevicePrimaryCtxReset_v2"
])

/** The calls that were measured to spoil a global-mode capture, unless their thread is in relaxed mode. */
const unsafeInCapture = new Set<CallName>([
  "cuStreamQuery",
  "cuStreamSynchronize",
  "cuEventQuery",
  "cuEventSynchronize",
  "cuMemAlloc_v2",
  "cuMemFree_v2",
  "cuMemAllocFromPoolAsync",
  "cuMemFreeAsync",
  "cuMemPoolGetAttribute",
  "cuMemPoolSetAttribute",
  "cuMemPoolTrimTo",
  "cuMemHostAlloc",
  "cuMemFreeHost",
  "cuMemHostRegister_v2",
  "cuMemHostUnregister",
  "cuModuleUnload",
  "cuCtxSetLimit",
  "cuCtxSetCacheConfig",
  "cuGraphInstantiateWithFlags",
  "cuGraphExecDestroy"
])

const synchronizes = (name: CallName): boolean => waitsForGpu.has(name) || name.endsWith("Synchronize")

const integerBelow = (least: number, end: number) => (value: Argument) =>
  typeof value === "number" && Number.isInteger(value) && value >= least && value < end

/** The FFI would wrap any other value without a word. */
const fitsKind: Record<Kind & string, (value: Argument) => boolean> = {
  int: integerBelow(-(2 ** 31), 2 ** 31),
  uint: integerBelow(0, 2 ** 32),
  u8: integerBelow(0, 2 ** 8),
  u16: integerBelow(0, 2 ** 16),
  u64: integerBelow(0, 2 ** 64),
  handle: integerBelow(0, 2 ** 53),
  host: integerBelow(0, 2 ** 53),
  bytes: (value) => value instanceof Uint8Array,
  string: (value) => typeof value === "string" && !value.includes("\0"),
  "int*": Array.isArray,
  "uint*": Array.isArray,
  "u64*": Array.isArray,
  "float*": Array.isArray,
  "handle*": Array.isArray
}

/** The only struct that the driver takes by value is an IPC handle. */
const isIpcHandle = (value: Argument): value is { readonly reserved: Uint8Array } =>
  typeof value === "object" && "reserved" in value

const fits = (kind: Kind, value: Argument): boolean =>
  typeof kind === "string" ? fitsKind[kind](value) : isIpcHandle(value) && value.reserved.length === IPC_HANDLE_BYTES

const nameOfKind = (kind: Kind): string => (typeof kind === "string" ? kind : "IPC handle")

const snapshot = (value: Argument): Call["args"][number] => {
  if (isIpcHandle(value)) return new Uint8Array(value.reserved)
  return Array.isArray(value) ? value[0] : value instanceof Uint8Array ? new Uint8Array(value) : value
}

export class Dispatcher {
  failures: Array<Planned> = []
  readonly explanations = new Map<number, Explanation | undefined>()
  private log: Array<Call> = []
  private driverThread: Promise<unknown> = Promise.resolve()

  constructor(private readonly machine: Machine) {}

  has(name: CallName): boolean {
    return this.machine.version >= (since[name] ?? 0)
  }

  calls(): Array<Call> {
    return this.log.slice(-LOG_LENGTH)
  }

  clearCalls(): void {
    this.log = []
  }

  onMain(name: CallName, args: Arguments): number {
    const { machine } = this
    if (this.blocks(name, args)) {
      machine.violate("blocking call", `${name} stalls the event loop: it waits for the GPU`)
      if (name !== "cuModuleLoadDataEx") machine.scheduler.drain()
    }
    return this.invoke(machine.main, name, args)
  }

  /** Held work is not waited for, so that a test which holds a stream cannot deadlock on a release. */
  onDriverThread(context: number, name: CallName, args: Arguments): Promise<number> {
    const { machine } = this
    const result = this.driverThread.then(async () => {
      await setImmediate()
      if (this.blocks(name, args) && name !== "cuModuleLoadDataEx") await machine.scheduler.settled()
      const stack = context === 0 ? [] : [context]
      const status = this.invoke({ name: "driver", stack, captureMode: CaptureMode.relaxed }, name, args)
      await machine.takeDelay()
      if (synchronizes(name)) machine.printed.flush()
      return status
    })
    this.driverThread = result.catch(() => {})
    return result
  }

  /** Call when the Layer closes. It resolves when the calls already given to the driver thread are done. */
  async quiet(): Promise<void> {
    await this.driverThread
    this.machine.hasExited = true
  }

  private blocks(name: CallName, args: Arguments): boolean {
    if (name !== "cuDevicePrimaryCtxRelease_v2") return waitsForGpu.has(name)
    const primary = this.machine.devices[args[0] as number]?.primary
    return primary?.retains === 1 && primary.context !== undefined
  }

  private invoke(thread: Thread, name: CallName, args: Arguments): number {
    const { machine } = this
    machine.call = name
    machine.thread = thread
    let status: number
    try {
      status = this.injected(name) ?? this.run(name, args)
      if (status !== Status.SUCCESS) this.explanations.delete(status)
    } catch (error) {
      if (!(error instanceof Refusal)) throw error
      status = error.status
      this.explanations.set(status, error.explanation)
    } finally {
      machine.thread = machine.main
    }
    if (synchronizes(name) || isSticky(status)) machine.printed.flush()
    if (this.log.length === 2 * LOG_LENGTH) this.log = this.calls()
    this.log.push({ name, args: args.map(snapshot), status, thread: thread.name })
    return status
  }

  private run(name: CallName, args: Arguments): number {
    const { machine } = this
    if (!this.has(name)) return Status.CALL_REQUIRES_NEWER_DRIVER
    const kinds: ReadonlyArray<Kind> = signatures[name]
    const bad = kinds.findIndex((kind, index) => !fits(kind, args[index]!))
    if (bad >= 0) {
      machine.reject(
        "invalid argument",
        Status.INVALID_VALUE,
        `was given an argument ${bad} that is no ${nameOfKind(kinds[bad]!)}`
      )
    }
    if (!machine.initialized && name !== "cuInit" && name !== "cuDriverGetVersion") return Status.NOT_INITIALIZED
    if (machine.thread !== machine.main) for (const context of machine.thread.stack) checkBindable(machine, context)
    if (unsafeInCapture.has(name)) forbidInStrictCapture(machine)
    const call = calls[name] as (machine: Machine, ...args: Arguments) => number | undefined
    return call(machine, ...args) ?? Status.SUCCESS
  }

  private injected(name: CallName): number | undefined {
    let status: number | undefined
    for (const failure of this.failures) {
      if (failure.call !== name || failure.skip-- > 0) continue
      failure.times--
      status ??= failure.status
    }
    if (status !== undefined) this.failures = this.failures.filter((failure) => failure.times > 0)
    return status
  }
}
