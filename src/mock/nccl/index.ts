/** The simulated NCCL as a library: each of its calls, and the thread that takes the slow ones. */
import { setImmediate } from "node:timers/promises"
import type { LoadedNccl, NcclLibrary } from "../../native/Backend.js"
import { CaptureMode } from "../../native/cuda/constants.js"
import { OLDEST_VERSION } from "../../native/nccl/constants.js"
import { type NcclArgs, type NcclCall, NcclStatus, type SlowNcclCall } from "../../native/nccl/signatures.js"
import type { Machine } from "../Machine.js"
import { Refusal, type Thread } from "../model.js"
import type { Leak } from "../types.js"
import { Simulation } from "./Simulation.js"
import { World } from "./World.js"

type Model<N extends NcclCall, Result> = (nccl: Simulation, ...args: NcclArgs<N>) => Result

type QuickCall = Exclude<NcclCall, SlowNcclCall | "ncclGetLastError">

const quickCalls: { readonly [N in QuickCall]: Model<N, number> } = {
  ncclGetVersion(_nccl, version) {
    version[0] = OLDEST_VERSION
    return NcclStatus.Success
  },
  ncclCommGetAsyncError(nccl, comm, status) {
    status[0] = nccl.statusOf(comm)
    return NcclStatus.Success
  },
  ncclGroupStart: () => NcclStatus.Success,
  ncclGroupEnd: (nccl) => nccl.endGroup(),
  ncclAllReduce: (nccl, from, to, count, type, op, ...where) =>
    nccl.add({ kind: "allReduce", from, to, count, type, op }, ...where),
  ncclBroadcast: (nccl, from, to, count, type, root, ...where) =>
    nccl.add({ kind: "broadcast", from, to, count, type, root }, ...where),
  ncclReduce: (nccl, from, to, count, type, op, root, ...where) =>
    nccl.add({ kind: "reduce", from, to, count, type, op, root }, ...where),
  ncclAllGather: (nccl, from, to, count, type, ...where) =>
    nccl.add({ kind: "allGather", from, to, count, type }, ...where),
  ncclReduceScatter: (nccl, from, to, count, type, op, ...where) =>
    nccl.add({ kind: "reduceScatter", from, to, count, type, op }, ...where),
  ncclSend: (nccl, from, count, type, peer, ...where) => nccl.add({ kind: "send", from, count, type, peer }, ...where),
  ncclRecv: (nccl, to, count, type, peer, ...where) => nccl.add({ kind: "receive", to, count, type, peer }, ...where)
}

const slowCalls: { readonly [N in SlowNcclCall]: Model<N, number | Promise<number>> } = {
  ncclGetUniqueId(_nccl, id) {
    id.set(World.newId())
    return NcclStatus.Success
  },
  ncclCommInitRankConfig: (nccl, handle, size, id, rank) => nccl.join(handle, id.internal, rank, size),
  ncclCommAbort: (nccl, comm) => nccl.close(comm, "abort"),
  ncclCommDestroy: (nccl, comm) => nccl.close(comm, "destroy")
}

const invoke = <Result>(machine: Machine, thread: Thread, name: string, call: () => Result): Result | number => {
  machine.call = name
  machine.thread = thread
  try {
    return call()
  } catch (error) {
    if (!(error instanceof Refusal)) throw error
    // Any other status is the simulated driver's, and NCCL does not pass those on.
    return error.status === NcclStatus.InvalidArgument ? error.status : NcclStatus.UnhandledCudaError
  } finally {
    machine.thread = machine.main
  }
}

type AnyModel<Result> = (nccl: Simulation, ...args: ReadonlyArray<unknown>) => Result

const install = (machine: Machine) => {
  const nccl = new Simulation(machine)
  const onMain = ([name, model]: [string, unknown]) => [
    name,
    (...args: ReadonlyArray<unknown>) =>
      invoke(machine, machine.main, name, () => (model as AnyModel<number>)(nccl, ...args))
  ]
  const api = { ...Object.fromEntries(Object.entries(quickCalls).map(onMain)), ncclGetLastError: () => nccl.lastError }
  return { nccl, loaded: { path: "mock:libnccl", api } as LoadedNccl }
}

const installations = new WeakMap<Machine, ReturnType<typeof install>>()

export const makeMockNccl = (machine: Machine): NcclLibrary => {
  const installation = installations.get(machine) ?? install(machine)
  installations.set(machine, installation)
  /** As on the real library's thread, a call starts when the one before has returned. */
  let latest: Promise<unknown> = Promise.resolve()
  return {
    load: () => setImmediate(installation.loaded),
    offload(context, name, args) {
      const thread: Thread = { name: "driver", stack: [context], captureMode: CaptureMode.relaxed }
      const model = slowCalls[name] as AnyModel<number | Promise<number>>
      const result = latest
        .then(() => setImmediate())
        .then(() => invoke(machine, thread, name, () => model(installation.nccl, ...args)))
      latest = result
      return result
    },
    async close() {
      await latest
    }
  }
}

/** Programs match on the kinds of leak, so a communicator is reported under the nearest one. */
export const communicatorLeaks = (machine: Machine): Array<Leak> =>
  Array.from(installations.get(machine)?.nccl.comms.values() ?? [], ({ description }) => ({
    kind: "library",
    description
  }))
