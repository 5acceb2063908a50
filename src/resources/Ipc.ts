/**
 * Buffers and events shared between processes that use the same GPU. One process exports a handle, which is plain data,
 * and sends it by any means. Others import it, and nothing is copied.
 *
 * The exporter must outlive its importers: it keeps what it exported until each has closed its import, or has ended.
 * Under `MockDriver`, each Layer stands for a process.
 *
 * ```ts
 * const weights = yield* Ipc.shareable(DeviceBuffer.from(Float32Array.of(1, 2, 3)))
 * child.send(yield* Ipc.exportBuffer(weights))
 * // In the child:
 * const shared = yield* Ipc.importBuffer(message, "f32")
 * ```
 *
 * @module
 */
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import { refuseInCapture } from "../engine/graph/Recording.js"
import { exportRange, importAllocation } from "../engine/ipc/buffers.js"
import * as Events from "../engine/ipc/events.js"
import { type BufferHandle, type EventHandle, readBufferHandle, readEventHandle } from "../engine/ipc/handles.js"
import { bytesPerElement } from "../engine/memory/elements.js"
import { DeviceRange, deviceRange } from "../engine/memory/ranges.js"
import type { Task } from "../engine/scheduling/task.js"
import { eventOf } from "../engine/stream/Event.js"
import type { InvalidArgument, ResourceError } from "../errors/CudaError.js"
import { ArgumentError } from "../errors/thrown.js"
import type { CudaContext } from "./CudaContext.js"
import type { CudaEvent } from "./CudaEvent.js"
import type { DeviceBuffer } from "./DeviceBuffer.js"
import type { ElementType } from "./Element.js"
import { run, withChecks } from "./internal/bridge.js"
import { routeOf } from "./internal/services.js"
import { makingShareable } from "./internal/shareable.js"
import { acquireInScope } from "./internal/sharedFinalizer.js"
import { typedBuffer } from "./internal/typedBuffer.js"
import { givenEffect } from "./internal/userEffect.js"

export type { BufferHandle, EventHandle } from "../engine/ipc/handles.js"

/**
 * Runs an effect so that the device buffers and events that it makes can be exported. Ordinary buffers come from a pool,
 * which the driver does not share. These are slower to make and to release, so wrap only what is to be shared. The events
 * have no timing.
 *
 * ```ts
 * const weights = yield* Ipc.shareable(Safetensors.load("models/gpt2"))
 * const ready = yield* Ipc.shareable(CudaEvent.make())
 * ```
 */
export const shareable = <A, E, R>(effect: Effect.Effect<A, E, R>): Effect.Effect<A, E | InvalidArgument, R> =>
  Effect.suspend(() => makingShareable(givenEffect(effect)))

/**
 * Waits for the work queued so far on a buffer that was made inside `shareable`, or on a slice of one, and gives a handle
 * for it. Any number of processes can import the handle until the buffer is released. Later work is not ordered with
 * theirs: share an event for that.
 *
 * ```ts
 * const text = JSON.stringify(yield* Ipc.exportBuffer(weights))
 * ```
 */
export const exportBuffer = <T extends ElementType>(
  buffer: DeviceBuffer<T>
): Effect.Effect<BufferHandle<T>, ResourceError> =>
  run((caller) => {
    refuseInCapture(routeOf(caller), "Ipc.exportBuffer")
    return exportRange(deviceRange(buffer)) as Task<BufferHandle<T>>
  })

const assertHolds = (held: ElementType, expected: ElementType | undefined): void => {
  if (expected === undefined || expected === held) return
  bytesPerElement(expected)
  throw new ArgumentError(
    "type",
    `is ${expected}, but the handle is for ${held}. Ask for ${held}, and reinterpret that`
  )
}

/**
 * Another process's buffer, to read and write like any other until the scope closes. Closing waits for the work queued on
 * it here, so the exporter may then release it. The handle is checked, so it can be any value that came over the wire:
 * name the `type` that it must have to get a typed buffer.
 *
 * An import waits for this process's running kernels, so import once, and not for each request.
 *
 * A handle that is damaged, or that this process exported, is an `InvalidArgument`. If the exporter has ended, or has
 * released the buffer, the error is `ResourceReleased`.
 *
 * ```ts
 * const weights = yield* Ipc.importBuffer(message, "f32")
 * ```
 *
 * @function
 */
export const importBuffer: {
  <T extends ElementType>(handle: BufferHandle<T>): Effect.Effect<DeviceBuffer<T>, ResourceError, CudaContext | Scope>
  <T extends ElementType>(handle: unknown, type: T): Effect.Effect<DeviceBuffer<T>, ResourceError, CudaContext | Scope>
  (handle: unknown): Effect.Effect<DeviceBuffer, ResourceError, CudaContext | Scope>
} = <T extends ElementType>(
  handle: unknown,
  expected?: T
): Effect.Effect<DeviceBuffer<T>, ResourceError, CudaContext | Scope> =>
  withChecks((caller) => {
    const route = routeOf(caller)
    refuseInCapture(route, "Ipc.importBuffer")
    const exported = readBufferHandle(handle)
    const { length, offset, type } = exported
    assertHolds(type, expected)
    return Effect.map(
      acquireInScope((context) => importAllocation(context, route, exported)),
      (whole) => typedBuffer<T>(new DeviceRange(whole.context, whole, whole.address + offset, type, length))
    )
  })

/**
 * A handle for an event that was made inside `shareable`. Any number of processes can import it until the event is
 * released. It does not wait for the event to happen.
 *
 * ```ts
 * const handle = yield* Ipc.exportEvent(yield* Ipc.shareable(CudaEvent.make()))
 * ```
 */
export const exportEvent = (event: CudaEvent): Effect.Effect<EventHandle, ResourceError> =>
  run((caller) => {
    refuseInCapture(routeOf(caller), "Ipc.exportEvent")
    return Events.exportEvent(eventOf(event))
  })

/**
 * Another process's event, until the scope closes. Either process can record it. A wait is for the latest recording that
 * has been made by then, so the one that records must tell the other when it has. The handle is checked as by
 * `importBuffer`, with the same errors.
 *
 * ```ts
 * yield* CudaStream.waitEvent(stream, yield* Ipc.importEvent(message))
 * ```
 */
export const importEvent = (handle: unknown): Effect.Effect<CudaEvent, ResourceError, CudaContext | Scope> =>
  acquireInScope((context, caller) => {
    const route = routeOf(caller)
    refuseInCapture(route, "Ipc.importEvent")
    return Events.importEvent(context, route, readEventHandle(handle))
  })
