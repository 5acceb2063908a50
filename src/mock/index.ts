/** The simulated driver: a `Backend`, and the controls that `MockDriver` offers over it. */
import { setImmediate } from "node:timers/promises"
import { isSticky } from "../errors/status.js"
import type { Backend, Library } from "../native/Backend.js"
import { type CallArgs, type CallName, type DriverApi, signatures } from "../native/cuda/signatures.js"
import { LibraryLoadError } from "../native/ffi/LibraryLoadError.js"
import { describeImage } from "./calls/modules.js"
import { markAsCubin } from "./compiledPtx.js"
import { makeMockCublas } from "./cublas/index.js"
import { deviceRuntime } from "./deviceRuntime.js"
import { Dispatcher } from "./Dispatcher.js"
import { leaksOf } from "./leaks.js"
import { Machine } from "./Machine.js"
import { Refusal } from "./model.js"
import { communicatorLeaks, makeMockNccl } from "./nccl/index.js"
import type { Call, Failure, Fault, Leak, Options, Violation } from "./types.js"
import { checkOptions, expect, expectObject, plan, statusOf } from "./validate.js"

const PATH = "mock:libcuda"

/** The controls throw `BadOption` for a bad argument. */
export interface MockBackend extends Backend {
  /** Resolves when all stream work that can run has run. */
  settle(): Promise<void>
  /** The same, and the releases behind that work are done too. */
  settleWithReleases(): Promise<void>
  /** The live libraries, each with words for it. */
  libraries(): Map<object, string>
  /** Adds each new violation to the list, until the returned function is called. */
  logViolations(log: Array<Violation>): () => void
  /** Words for each device fault that queued work has caused, oldest first. */
  faults(): Array<string>
  leaks(): Promise<Array<Leak>>
  violations(): Array<Violation>
  calls(): Array<Call>
  clearCalls(): void
  /** Plans a failure. The returned function withdraws what is left of it. */
  fail(failure: Failure): () => void
  clearFailures(): void
  /** Holds the stream with this handle, or all streams, until the returned function is called. */
  hold(stream?: number): () => void
  injectFault(fault?: Fault): void
  /** Drops all queued work, so that none of it outlives a test. */
  abandon(): void
}

export const makeMockBackend = (options: Options = {}): MockBackend => {
  checkOptions(options)
  const machine = new Machine(options)
  const { scheduler } = machine
  const dispatcher = new Dispatcher(machine)
  dispatcher.failures = options.failures?.map(plan) ?? []

  const names = Object.keys(signatures) as Array<CallName>
  const api = Object.fromEntries(
    names.map((name) => [name, (...args: CallArgs<CallName>) => dispatcher.onMain(name, args)])
  ) as DriverApi
  const library: Library = {
    path: PATH,
    api,
    has: (name) => dispatcher.has(name),
    addressOf: (buffer) => machine.host.addressOf(buffer),
    noteRenewed: (detached, renewed) => machine.host.moveAddress(detached, renewed),
    noteSlices: (table, slices) => machine.noteSlices(table, slices),
    heap: machine.host,
    // The simulated driver ends with its thread.
    atThreadEnd: () => () => {},
    explain: (status) => dispatcher.explanations.get(status)
  }

  const backend: MockBackend = {
    copier: undefined,
    // Simulated work runs on this thread, so it cannot end while a wait spins.
    spinLimits: { usualMs: 0, afterShortWaitMs: 0 },
    maxReusedBytes: 0,
    streamsToReserve: 0,
    queues: () => machine.queues,
    preferredCode: "ptx",
    adaptPtx: markAsCubin,
    // A test must not depend on what its host has installed.
    findOptionalLibraries: async () => ({ nvrtc: undefined, nccl: undefined }),
    findCublas: async () => undefined,
    openCublas: () => makeMockCublas(machine),
    openNccl: () => makeMockNccl(machine),
    findDeviceRuntimes: async () => ({ copies: [deviceRuntime], restricted: false }),
    releasesSettled: undefined,
    load: async () => {
      await setImmediate()
      if (options.libraryMissing !== true) return library
      throw new LibraryLoadError([{ path: PATH, reason: "the mock driver was told that the library is missing" }])
    },
    offload: (context, name, ...args) => dispatcher.onDriverThread(context, name, args),
    close: () => dispatcher.quiet(),

    settle: () => scheduler.settled(),
    // A release waits for work, and may itself queue a free.
    settleWithReleases: async () => {
      await scheduler.settled()
      await backend.releasesSettled?.()
      await scheduler.settled()
      machine.printed.flush()
    },
    leaks: async () => {
      await backend.settleWithReleases()
      return [...leaksOf(machine), ...communicatorLeaks(machine)]
    },
    libraries: () =>
      new Map(
        Array.from(machine.handles.all("library"), (live) => [live, `library with ${describeImage(live.image)}`])
      ),
    logViolations: (log) => {
      machine.violationLogs.add(log)
      return () => void machine.violationLogs.delete(log)
    },
    faults: () => machine.faultsOfWork.map(({ message }) => message),
    violations: () => [...machine.violations],
    calls: () => dispatcher.calls(),
    clearCalls: () => dispatcher.clearCalls(),
    fail: (failure) => {
      const planned = plan(failure)
      dispatcher.failures.push(planned)
      return () => void (dispatcher.failures = dispatcher.failures.filter((other) => other !== planned))
    },
    clearFailures: () => void (dispatcher.failures = []),
    hold: (handle) => {
      const stream = handle === undefined ? undefined : machine.handles.find("stream", handle)
      expect(handle === undefined || stream !== undefined, "stream", "a live stream of this driver")
      return scheduler.hold(stream)
    },
    injectFault: (fault = {}) => {
      expectObject(fault, "fault")
      const { code = "ILLEGAL_ADDRESS", device: ordinal = 0, message = "a fault injected by MockDriver" } = fault
      const device = Number.isInteger(ordinal) ? machine.devices[ordinal] : undefined
      const status = statusOf(code)
      expect(device !== undefined, "device", `the ordinal of one of the ${machine.devices.length} devices`)
      expect(isSticky(status), "code", 'a device fault, such as "ILLEGAL_ADDRESS"; MockDriver.fail gives other codes')
      expect(typeof message === "string", "message", "a string")
      machine.spoil(device!, new Refusal(status, { message }))
    },
    abandon: () => scheduler.abandon([...scheduler.busy])
  }
  return backend
}
