import * as Equal from "effect/Equal"
import * as Hash from "effect/Hash"
import type { Backend } from "../../native/Backend.js"
import { DeviceAttribute } from "../../native/cuda/deviceAttributes.js"
import type { Out } from "../../native/cuda/signatures.js"
import type { Device } from "../../resources/Device.js"
import { Presentable } from "../Resource.js"
import type { Session } from "./Session.js"
import { instance } from "../../errors/validate.js"

const NAME_BYTES = 256

type Triple = readonly [number, number, number]

/** Reads its properties when made, so the driver must be free to call. */
export class DeviceImpl extends Presentable implements Device {
  readonly _tag = "Device"
  readonly raw: number
  readonly name: string
  readonly uuid: string
  readonly totalMemory: number
  readonly computeCapability: { readonly major: number; readonly minor: number }
  private readonly known = new Map<number, number>()

  constructor(
    readonly session: Session,
    readonly backend: Backend,
    readonly ordinal: number
  ) {
    super()
    const out: Out = [0]
    session.call("cuDeviceGet", out, ordinal)
    this.raw = out[0]

    const name = Buffer.alloc(NAME_BYTES + 1)
    session.call("cuDeviceGetName", name, NAME_BYTES, this.raw)
    this.name = name.toString("utf8", 0, name.indexOf(0))

    const uuid = Buffer.alloc(16)
    session.call("cuDeviceGetUuid_v2", uuid, this.raw)
    this.uuid = uuid.toString("hex").replace(/^(.{8})(.{4})(.{4})(.{4})/, "GPU-$1-$2-$3-$4-")

    session.call("cuDeviceTotalMem_v2", out, this.raw)
    this.totalMemory = out[0]
    this.computeCapability = {
      major: this.attribute(DeviceAttribute.computeCapabilityMajor),
      minor: this.attribute(DeviceAttribute.computeCapabilityMinor)
    }
  }

  attribute(attribute: number): number {
    const out: Out = [0]
    this.session.call("cuDeviceGetAttribute", out, attribute, this.raw)
    return out[0]
  }

  /** An attribute that cannot change, read once. */
  constant(attribute: number): number {
    const value = this.known.get(attribute) ?? this.attribute(attribute)
    this.known.set(attribute, value)
    return value
  }

  /** The largest grid and block along each axis. */
  limits(): { readonly grid: Triple; readonly block: Triple } {
    const read = (x: number, y: number, z: number): Triple => [this.constant(x), this.constant(y), this.constant(z)]
    return {
      grid: read(DeviceAttribute.maxGridDimX, DeviceAttribute.maxGridDimY, DeviceAttribute.maxGridDimZ),
      block: read(DeviceAttribute.maxBlockDimX, DeviceAttribute.maxBlockDimY, DeviceAttribute.maxBlockDimZ)
    }
  }

  [Equal.symbol](that: unknown): boolean {
    return that instanceof DeviceImpl && that.session === this.session && that.ordinal === this.ordinal
  }

  [Hash.symbol](): number {
    return Hash.number(this.ordinal)
  }

  toJSON() {
    const { computeCapability, name, ordinal, totalMemory, uuid } = this
    return { _id: this._tag, ordinal, name, uuid, totalMemory, computeCapability }
  }
}

/** The device of the current context. A `CUdevice` is its ordinal on every driver. */
export const currentDeviceOf = (session: Session, backend: Backend): DeviceImpl => {
  const out: Out = [0]
  session.call("cuCtxGetDevice", out)
  return new DeviceImpl(session, backend, out[0])
}

export const deviceOf = (device: Device, argument = "device"): DeviceImpl =>
  instance(argument, DeviceImpl, "a Device from `Device.get`", device)
