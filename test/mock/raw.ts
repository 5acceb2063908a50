/** Drives any Backend call by call, with none of the resource layer. */
import { setImmediate } from "node:timers/promises"
import { expect } from "vitest"
import { Status, statusName } from "../../src/errors/status.js"
import { makeMockBackend, type MockBackend } from "../../src/mock/index.js"
import type { Options } from "../../src/mock/types.js"
import type { Backend, Library } from "../../src/native/Backend.js"
import { CaptureMode, JitOption, LaunchAttribute, Pool, StreamFlag } from "../../src/native/cuda/constants.js"
import type { DriverApi } from "../../src/native/cuda/signatures.js"
import { Struct, writeU64 } from "../../src/native/cuda/structs.js"
import type { Out } from "../../src/native/ffi/signature.js"
import { allCalls } from "../support/allCalls.js"

export const header = ".version 8.0\n.target sm_75\n.address_size 64\n"

/** `add(p, value)` adds to `p[tid.x]`; `spin(n)` counts to n. */
export const ptx = `${header}
.visible .global .align 4 .u32 counter = 7;
.visible .entry empty() { ret; }
.visible .entry mixed(.param .u8 a, .param .f64 b, .param .u16 c, .param .align 16 .b8 d[32], .param .u64 e) { ret; }
.visible .entry add(.param .u64 p, .param .u32 value) {
  .reg .b32 %r<4>;
  .reg .b64 %rd<3>;
  ld.param.u64 %rd0, [p];
  ld.param.u32 %r0, [value];
  mov.u32 %r1, %tid.x;
  mul.wide.u32 %rd1, %r1, 4;
  add.u64 %rd2, %rd0, %rd1;
  ld.global.u32 %r2, [%rd2];
  add.u32 %r3, %r2, %r0;
  st.global.u32 [%rd2], %r3;
  ret;
}
.visible .entry spin(.param .u32 n) {
  .reg .b32 %r<2>;
  .reg .pred %p;
  ld.param.u32 %r0, [n];
  mov.u32 %r1, 0;
AGAIN:
  add.u32 %r1, %r1, 1;
  setp.lt.u32 %p, %r1, %r0;
  @%p bra AGAIN;
  ret;
}
`

export const ok = (status: number): void => expect(statusName(status)).toBe("CUDA_SUCCESS")

/** What a successful call writes to its out parameter. */
export const result = (call: (out: Out) => number): number => {
  const out: Out = [0]
  ok(call(out))
  return out[0]
}

export const results = (call: (first: Out, second: Out) => number): [number, number] => {
  const second: Out = [0]
  return [result((first) => call(first, second)), second[0]]
}

export interface Shape {
  readonly grid?: number
  readonly block?: number
  readonly sharedBytes?: number
  readonly cooperative?: boolean
  readonly cluster?: number
}

export class Raw<B extends Backend = Backend> {
  readonly api: DriverApi
  private readonly kept: Array<ArrayBufferView> = []

  constructor(
    readonly backend: B,
    readonly library: Library
  ) {
    this.api = allCalls(library)
  }

  /** The address of a view, which then lives as long as this object. */
  at(view: ArrayBufferView): number {
    this.kept.push(view)
    return this.library.addressOf(view.buffer) + view.byteOffset
  }

  text = (text: string): number => this.at(new TextEncoder().encode(`${text}\0`))
  current = (): number => result((out) => this.api.cuCtxGetCurrent(out))
  create = (device = 0): number => result((out) => this.api.cuCtxCreate_v2(out, 0, device))
  retain = (device = 0): number => result((out) => this.api.cuDevicePrimaryCtxRetain(out, device))
  id = (context: number): number => result((out) => this.api.cuCtxGetId(context, out))
  primaryState = (): [number, number] =>
    results((flags, active) => this.api.cuDevicePrimaryCtxGetState(0, flags, active))
  alloc = (bytes: number): number => result((out) => this.api.cuMemAlloc_v2(out, bytes))
  tryAlloc = (bytes = 256): number => this.api.cuMemAlloc_v2([0], bytes)
  stream = (): number => result((out) => this.api.cuStreamCreateWithPriority(out, StreamFlag.nonBlocking, 0))
  event = (): number => result((out) => this.api.cuEventCreate(out, 0))
  module = (text = ptx): number => result((out) => this.api.cuModuleLoadDataEx(out, this.text(text), 0, 0, 0))
  kernel = (name: string, module = this.module()): number =>
    result((out) => this.api.cuModuleGetFunction(out, module, name))
  fromPool = (pool: number, bytes: number, stream: number): number =>
    result((out) => this.api.cuMemAllocFromPoolAsync(out, bytes, pool, stream))

  pool(device = 0): number {
    const { at, size } = Struct.CUmemPoolProps
    const properties = Buffer.alloc(size)
    properties.writeInt32LE(Pool.allocationPinned, at.allocType)
    properties.writeInt32LE(Pool.locationDevice, at["location.type"])
    properties.writeInt32LE(device, at["location.id"])
    return result((out) => this.api.cuMemPoolCreate(out, properties))
  }

  pin(view: ArrayBufferView): number {
    const address = this.at(view)
    ok(this.api.cuMemHostRegister_v2(address, view.byteLength, 0))
    return address
  }

  /** JIT options that ask for an error log. */
  errorLog(): { readonly options: [number, number, number]; readonly read: () => string } {
    const log = Buffer.alloc(4096)
    const keys = Int32Array.of(JitOption.errorLogBuffer, JitOption.errorLogBufferSize)
    const values = BigUint64Array.of(BigInt(this.at(log)), BigInt(log.length))
    return { options: [2, this.at(keys), this.at(values)], read: () => log.toString("latin1", 0, log.indexOf(0)) }
  }

  /** Each argument gets 64 little-endian bits, of which the kernel reads as many as it declares. */
  launch(kernel: number, stream: number, args: ReadonlyArray<number> = [], shape: Shape = {}): number {
    const { at, size } = Struct.CUlaunchConfig
    const config = new DataView(new ArrayBuffer(size))
    const dims = [shape.grid ?? 1, 1, 1, shape.block ?? 1, 1, 1, shape.sharedBytes ?? 0]
    dims.forEach((value, index) => config.setUint32(4 * index, value, true))
    writeU64(config, at.hStream, stream)
    if (shape.cooperative === true || shape.cluster !== undefined) {
      const attribute = new Uint32Array(Struct.CUlaunchAttribute.size / 4)
      attribute.set(
        shape.cooperative
          ? [LaunchAttribute.cooperative, 0, 1]
          : [LaunchAttribute.clusterDimension, 0, shape.cluster!, 1, 1]
      )
      writeU64(config, at.attrs, this.at(attribute))
      config.setUint32(at.numAttrs, 1, true)
    }
    const table = BigUint64Array.from(args, (value) => BigInt(this.at(BigUint64Array.of(BigInt(value)))))
    return this.api.cuLaunchKernelEx(this.at(config), kernel, args.length === 0 ? 0 : this.at(table), 0)
  }

  capture(stream: number, record: () => void): number {
    ok(this.api.cuStreamBeginCapture_v2(stream, CaptureMode.relaxed))
    record()
    return result((out) => this.api.cuStreamEndCapture(stream, out))
  }

  /** Polls until the stream is idle or has failed, and gives that status. */
  async finish(stream: number): Promise<number> {
    for (;;) {
      const status = this.api.cuStreamQuery(stream)
      if (status !== Status.NOT_READY) return status
      await setImmediate()
    }
  }

  async words(address: number, count: number, stream: number): Promise<Array<number>> {
    const words = new Uint32Array(count)
    ok(await this.finish(stream))
    ok(this.api.cuMemcpyDtoHAsync_v2(this.at(words), address, words.byteLength, stream))
    ok(await this.finish(stream))
    return [...words]
  }
}

export const open = async <B extends Backend>(backend: B): Promise<Raw<B>> => {
  const raw = new Raw(backend, await backend.load())
  ok(raw.api.cuInit(0))
  return raw
}

/** A fresh mock with a context current and one stream. */
export const openMock = async (options?: Options) => {
  const mock: MockBackend = makeMockBackend(options)
  const raw = await open(mock)
  const context = raw.create()
  const kinds = () => mock.violations().map(({ kind }) => kind)
  /** Loads on the driver thread, as a program that never blocks must. */
  const load = async (image: string | Uint8Array = ptx): Promise<number> => {
    const out: Out = [0]
    const address = typeof image === "string" ? raw.text(image) : raw.at(image)
    ok(await mock.offload(raw.current(), "cuModuleLoadDataEx", out, address, 0, 0, 0))
    return out[0]
  }
  return { mock, raw, api: raw.api, context, stream: raw.stream(), kinds, load }
}
