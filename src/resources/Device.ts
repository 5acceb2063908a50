/**
 * The GPUs that the driver can see. CUDA calls a GPU the device, and the CPU with its memory the host.
 *
 * ```ts
 * for (const { ordinal, name } of yield* Device.list) console.log(ordinal, name)
 * ```
 *
 * @module
 */
import * as Effect from "effect/Effect"
import type { Inspectable } from "effect/Inspectable"
import type { Pipeable } from "effect/Pipeable"
import { DeviceImpl, deviceOf } from "../engine/context/Device.js"
import type { DriverError, InitError } from "../errors/CudaError.js"
import { ArgumentError } from "../errors/thrown.js"
import { INT_MAX, integer, named } from "../errors/validate.js"
import { DeviceAttribute } from "../native/cuda/deviceAttributes.js"
import type { Driver } from "./Driver.js"
import { askDevice, askDriver } from "./internal/ask.js"
import { attempt } from "./internal/bridge.js"

/** A GPU's generation, which decides what it can do. An A100 has 8.0, and an H100 has 9.0. */
export interface ComputeCapability {
  /** The 8 of 8.6. */
  readonly major: number
  /** The 6 of 8.6. */
  readonly minor: number
}

/** One GPU. It holds nothing, so it needs no scope. Devices compare with `Equal`. */
export interface Device extends Pipeable, Inspectable {
  readonly _tag: "Device"
  /** Its number among the visible GPUs, from 0. */
  readonly ordinal: number
  /** Its model, such as `NVIDIA H100 80GB HBM3`. */
  readonly name: string
  /**
   * As `nvidia-smi` prints it: `GPU-`, or `MIG-` for one part of a divided GPU, and 32 hexadecimal digits in groups.
   */
  readonly uuid: string
  /** In bytes. */
  readonly totalMemory: number
  /** Its generation. */
  readonly computeCapability: ComputeCapability
}

/**
 * The names of `CUdevice_attribute` in camel case, such as `multiprocessorCount`.
 *
 * @useDeclaredType
 */
export type Attribute = keyof typeof DeviceAttribute

/**
 * How many devices are visible. With none the driver fails to start, so this is `DeviceUnavailable`, not 0.
 *
 * ```ts
 * const count = yield* Device.count
 * ```
 */
export const count: Effect.Effect<number, InitError, Driver> = askDriver((session) => session.read("cuDeviceGetCount"))

/**
 * The device with this ordinal. One that does not exist is `DeviceUnavailable`.
 *
 * ```ts
 * const device = yield* Device.get(0)
 * ```
 */
export const get = (ordinal: number): Effect.Effect<Device, InitError, Driver> =>
  Effect.flatMap(
    attempt<number, InitError>(() => integer("ordinal", ordinal, 0, INT_MAX)),
    (checked) => askDriver((session, backend) => new DeviceImpl(session, backend, checked))
  )

/**
 * Every visible device, by ordinal.
 *
 * ```ts
 * const names = (yield* Device.list).map(({ name }) => name)
 * ```
 */
export const list: Effect.Effect<ReadonlyArray<Device>, InitError, Driver> = Effect.flatMap(count, (length) =>
  Effect.all(Array.from({ length }, (_, ordinal) => get(ordinal)))
)

/**
 * One attribute, as the driver gives it: a boolean is 0 or 1.
 *
 * ```ts
 * const multiprocessors = yield* Device.getAttribute(device, "multiprocessorCount")
 * ```
 */
export const getAttribute = (device: Device, name: Attribute): Effect.Effect<number, DriverError> =>
  askDevice(device, (self) => self.attribute(named("name", DeviceAttribute, name)))

/**
 * Whether kernels on `device` can reach the memory of `peer`. See `CudaContext.enablePeerAccess`.
 *
 * ```ts
 * const canReach = yield* Device.canAccessPeer(yield* Device.get(0), yield* Device.get(1))
 * ```
 */
export const canAccessPeer = (device: Device, peer: Device): Effect.Effect<boolean, DriverError> =>
  askDevice(device, (self) => {
    const other = deviceOf(peer, "peer")
    if (other.session !== self.session) throw new ArgumentError("peer", "must be on the same driver as the device")
    return self.session.read("cuDeviceCanAccessPeer", self.raw, other.raw) !== 0
  })
