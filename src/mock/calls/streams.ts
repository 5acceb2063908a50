/** Streams and events. */
import { Status } from "../../errors/status.js"
import { EventFlag, StreamFlag } from "../../native/cuda/constants.js"
import type { Machine } from "../Machine.js"
import { type Context, type Event, type Mark, refuse, type SharedRecording, type Step, type Stream } from "../model.js"
import * as Queue from "../queue.js"
import { isDone } from "../Scheduler.js"
import { type Calls, demand } from "./Calls.js"
import { PRIORITY } from "./contexts.js"
import { seeFrees } from "./memory.js"

const NO_SHARED_CONTEXT_EVENTS =
  "the mock driver does not record a whole context in an interprocess event. Use `CudaEvent.record`"

/** The event's marks, unless it was last recorded in a capture, where it stands for no point in time. */
const marksOf = (machine: Machine, event: Event): ReadonlyArray<Mark> | undefined => {
  if (event.captured === undefined) return (event.shared ?? event).marks
  const { capture } = event.captured
  if (machine.captures.has(capture)) Queue.breakCaptures([capture], Status.CAPTURED_EVENT)
  return refuse(Status.INVALID_VALUE, "the event was last recorded in a capture")
}

/** Waiting for a captured event draws the stream into that capture. */
const join = (stream: Stream, { capture, frontier }: NonNullable<Event["captured"]>): void => {
  const own = Queue.captureOf(stream)
  if (own !== undefined && own !== capture) Queue.breakCaptures([own, capture], Status.STREAM_CAPTURE_MERGE)
  stream.capture = capture
  capture.frontiers.set(stream, [...new Set([...(capture.frontiers.get(stream) ?? []), ...frontier])])
}

const timeOf = (marks: ReadonlyArray<Mark>): number => Math.max(...marks.map((mark) => mark.time))

const waitUntilDone = (machine: Machine, marks: ReadonlyArray<Mark>): void => {
  if (isDone(marks)) return
  machine.blocks("it waits for work that is not done")
  machine.scheduler.drain()
}

/** Makes a stream, and gives its handle. */
export const addStream = (machine: Machine, context: Context, flags: number, priority: number): number => {
  demand(flags <= StreamFlag.nonBlocking)
  const greatest = context.device.attributes.streamPrioritiesSupported === 0 ? 0 : PRIORITY.greatest
  const clamped = Math.max(greatest, Math.min(PRIORITY.least, priority))
  return machine.handles.add(Queue.makeStream(machine, context, clamped, flags === 0))
}

/** Makes an event that has not been recorded here, and gives its handle. */
export const addEvent = (machine: Machine, event: Pick<Event, "context" | "shared" | "timed">): number =>
  machine.handles.add({ kind: "event", ...event, marks: undefined, streams: [], captured: undefined })

/** A scheduler does not see another machine reach a mark. The end of a hold makes it look at its streams again. */
const wakeWhenRecorded = ({ scheduler }: Machine, { shared }: Event): void =>
  void shared?.waiters.add(() => scheduler.hold(undefined)())

/**
 * Makes a shared event pending, and gives the work that ends that. If the work dies with its device or its process, the
 * event stays pending for ever.
 */
const recordShared = (shared: SharedRecording): (() => Step) => {
  const mark = { done: false, time: 0 }
  const waiters = new Set<() => void>()
  shared.marks = [mark]
  shared.waiters = waiters
  return () => () => {
    mark.done = true
    for (const wake of waiters) wake()
    return true
  }
}

export const streamCalls = {
  cuStreamCreateWithPriority(machine, handle, flags, priority) {
    handle[0] = addStream(machine, machine.working(), flags, priority)
  },
  // The driver lets a destroyed stream finish its work.
  cuStreamDestroy_v2(machine, handle) {
    const stream = machine.get("stream", handle)
    if (stream.capture?.origin === stream) Queue.endCapture(machine, stream.capture)
    stream.destroyed = true
    seeFrees(stream)
    if (stream.head === undefined) stream.context.streams.delete(stream)
    machine.handles.remove(handle)
  },
  cuStreamGetPriority(machine, handle, priority) {
    priority[0] = Queue.streamOf(machine, handle).priority
  },
  cuStreamGetCtx(machine, handle, out) {
    const { context } = Queue.streamOf(machine, handle)
    const explicit = [...machine.handles.live].find(([, entity]) => entity === context)
    out[0] = explicit?.[0] ?? context.device.primary.handle
  },
  cuStreamQuery(machine, handle) {
    const stream = Queue.streamOf(machine, handle)
    Queue.forbidInCapture(stream)
    return stream.head === undefined ? Status.SUCCESS : Status.NOT_READY
  },
  cuStreamSynchronize(machine, handle) {
    const stream = Queue.streamOf(machine, handle)
    Queue.forbidInCapture(stream)
    waitUntilDone(machine, Queue.tailsOf([stream]))
    seeFrees(stream)
  },
  cuStreamWaitEvent(machine, streamHandle, eventHandle, flags) {
    const stream = Queue.streamOf(machine, streamHandle)
    const event = machine.get("event", eventHandle)
    demand(flags === 0)
    if (event.captured !== undefined && machine.captures.has(event.captured.capture))
      return join(stream, event.captured)
    const marks = marksOf(machine, event)
    if (marks === undefined) return
    if (stream.capture !== undefined) Queue.breakCaptures([stream.capture], Status.STREAM_CAPTURE_ISOLATION)
    if (isDone(marks)) return
    Queue.submit(machine, stream, { ...Queue.marker("wait"), after: marks })
    wakeWhenRecorded(machine, event)
  },

  cuEventCreate(machine, handle, flags) {
    const context = machine.working()
    demand(flags <= 7)
    const timed = (flags & EventFlag.disableTiming) === 0
    const isInterprocess = (flags & EventFlag.interprocess) !== 0
    demand(!(timed && isInterprocess))
    const shared = isInterprocess ? { marks: undefined, waiters: new Set<() => void>() } : undefined
    handle[0] = addEvent(machine, { context, timed, shared })
  },
  cuEventDestroy_v2(machine, handle) {
    machine.get("event", handle)
    machine.handles.remove(handle)
  },
  cuEventRecord(machine, eventHandle, streamHandle) {
    const event = machine.get("event", eventHandle)
    const stream = Queue.streamOf(machine, streamHandle)
    if (event.context !== stream.context) refuse(Status.INVALID_HANDLE, "the event and the stream differ in context")
    const capture = Queue.captureOf(stream)
    event.captured = capture && { capture, frontier: capture.frontiers.get(stream) ?? [] }
    event.streams = [stream]
    if (capture !== undefined) return
    const record = { ...Queue.marker("record"), cost: 1 }
    if (event.shared === undefined) event.marks = [Queue.submit(machine, stream, record)!]
    else Queue.submit(machine, stream, { ...record, start: recordShared(event.shared) })
  },
  cuEventQuery(machine, handle) {
    const marks = marksOf(machine, machine.get("event", handle))
    return isDone(marks) ? Status.SUCCESS : Status.NOT_READY
  },
  cuEventSynchronize(machine, handle) {
    const event = machine.get("event", handle)
    const marks = marksOf(machine, event) ?? []
    waitUntilDone(machine, marks)
    for (const stream of event.streams) seeFrees(stream, timeOf(marks))
  },
  cuEventElapsedTime(machine, milliseconds, startHandle, endHandle) {
    const start = machine.get("event", startHandle)
    const end = machine.get("event", endHandle)
    const from = marksOf(machine, start)
    const to = marksOf(machine, end)
    if (from === undefined || to === undefined || !start.timed || !end.timed || start.context !== end.context) {
      return refuse(Status.INVALID_HANDLE, "both events must be timed, recorded and of one context")
    }
    if (!isDone(from) || !isDone(to)) return Status.NOT_READY
    milliseconds[0] = Math.fround((timeOf(to) - timeOf(from)) / 1000)
  },

  cuCtxRecordEvent(machine, contextHandle, eventHandle) {
    const context = machine.working(contextHandle)
    const event = machine.get("event", eventHandle)
    if (event.context !== context) refuse(Status.INVALID_HANDLE, "the event belongs to another context")
    if (event.shared !== undefined) refuse(Status.NOT_SUPPORTED, NO_SHARED_CONTEXT_EVENTS)
    Queue.forbidInContextCapture(machine, context)
    event.captured = undefined
    event.streams = []
    event.marks = [{ done: true, time: machine.scheduler.clock }, ...Queue.tailsOf(context.streams)]
  },
  cuCtxWaitEvent(machine, contextHandle, eventHandle) {
    const context = machine.working(contextHandle)
    const event = machine.get("event", eventHandle)
    const marks = marksOf(machine, event) ?? []
    Queue.forbidInContextCapture(machine, context)
    if (!isDone(marks)) wakeWhenRecorded(machine, event)
    context.gates = [...context.gates, ...marks].filter((mark) => !mark.done)
    for (const stream of context.streams) Queue.waitFor(machine, stream, marks)
  }
} satisfies Partial<Calls>
