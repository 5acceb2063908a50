/** The answers recorded from libcuda 580 on an H100, as tests that any Backend must pass. */
import { describe, expect, it } from "vitest"
import { Status } from "../../src/errors/status.js"
import { CaptureMode, FunctionAttribute, Limit } from "../../src/native/cuda/constants.js"
import { DeviceAttribute } from "../../src/native/cuda/deviceAttributes.js"
import type { Out } from "../../src/native/ffi/signature.js"
import { header, ok, ptx, type Raw, result, results } from "./raw.js"

/** Runs a test with no context current and the primary context inactive, and must leave them so. */
export type RawTest = (name: string, body: (raw: Raw) => void | Promise<void>) => void

/** The same inside a context of its own. */
export const inContext =
  (test: RawTest): RawTest =>
  (name, body) =>
    test(name, async (raw) => {
      const context = raw.create()
      try {
        await body(raw)
      } finally {
        ok(raw.api.cuCtxDestroy_v2(context))
      }
    })

export const rawTestOn =
  (open: () => Promise<Raw>): RawTest =>
  (name, body) =>
    it(name, async () => {
      const raw = await open()
      try {
        await body(raw)
      } finally {
        while (raw.api.cuCtxPopCurrent_v2([0]) === Status.SUCCESS);
        while (raw.api.cuDevicePrimaryCtxRelease_v2(0) === Status.SUCCESS);
      }
    })

const contexts = (test: RawTest): void => {
  test("refuses ordinals out of range", ({ api }) => {
    const count = result((out) => api.cuDeviceGetCount(out))
    expect([api.cuDeviceGet([0], count), api.cuDeviceGet([0], -1)]).toEqual([101, 101])
  })

  test("with no context", (raw) => {
    const { api } = raw
    expect(raw.current()).toBe(0)
    expect(api.cuCtxPopCurrent_v2([0])).toBe(201)
    expect(api.cuCtxGetDevice([0])).toBe(201)
    ok(api.cuCtxSetCurrent(0))
    expect(api.cuCtxPushCurrent_v2(0)).toBe(1)
    expect(raw.tryAlloc()).toBe(201)
    expect(api.cuModuleLoadDataEx([0], raw.text(ptx), 0, 0, 0)).toBe(201)
    expect(api.cuCtxSynchronize()).toBe(201)
    ok(api.cuLibraryUnload(result((out) => api.cuLibraryLoadData(out, raw.text(ptx), 0, 0, 0, 0, 0, 0))))
  })

  test("keeps a stack of contexts", (raw) => {
    const { api } = raw
    const primary = raw.retain()
    expect(raw.current()).toBe(0)
    const a = raw.create()
    const b = raw.create()
    expect(raw.current()).toBe(b)
    ok(api.cuCtxSetCurrent(0))
    expect(raw.current()).toBe(a)
    ok(api.cuCtxPushCurrent_v2(b))
    ok(api.cuCtxSetCurrent(primary))
    expect(result((out) => api.cuCtxPopCurrent_v2(out))).toBe(primary)
    expect(raw.current()).toBe(a)
    ok(api.cuCtxPushCurrent_v2(b))
    ok(api.cuCtxDestroy_v2(b))
    expect(raw.current()).toBe(a)
    ok(api.cuCtxPushCurrent_v2(primary))
    ok(api.cuCtxDestroy_v2(a))
    ok(api.cuCtxPopCurrent_v2([0]))
    expect(raw.current()).toBe(a)
    expect(raw.tryAlloc()).toBe(709)
  })

  test("never gives a context id twice", (raw) => {
    const ids = [0, 1, 2, 3].map(() => {
      const context = raw.create()
      const id = raw.id(context)
      ok(raw.api.cuCtxDestroy_v2(context))
      return id
    })
    expect(ids.map((id) => id - ids[0]!)).toEqual([0, 1, 2, 3])
  })

  test("counts retains of the primary context", (raw) => {
    const { api } = raw
    expect(raw.primaryState()).toEqual([0, 0])
    expect(api.cuDevicePrimaryCtxRelease_v2(0)).toBe(201)
    ok(api.cuDevicePrimaryCtxSetFlags_v2(0, 4))
    expect(raw.primaryState()).toEqual([4, 0])
    const handle = raw.retain()
    expect(raw.retain()).toBe(handle)
    const id = raw.id(handle)
    expect(raw.primaryState()).toEqual([4, 1])
    ok(api.cuDevicePrimaryCtxSetFlags_v2(0, 1))
    expect(api.cuDevicePrimaryCtxSetFlags_v2(0, 3)).toBe(1)
    expect(api.cuCtxDestroy_v2(handle)).toBe(201)
    ok(api.cuCtxSetCurrent(handle))
    ok(api.cuDevicePrimaryCtxRelease_v2(0))
    expect(raw.primaryState()).toEqual([1, 1])
    ok(api.cuDevicePrimaryCtxRelease_v2(0))
    expect(raw.primaryState()).toEqual([0, 0])
    expect(raw.current()).toBe(handle)
    expect(raw.tryAlloc()).toBe(709)
    expect(raw.retain()).toBe(handle)
    expect(raw.id(handle)).toBe(id + 1)
  })

  test("keeps the count, the handle and the addresses across a reset", (raw) => {
    const { api } = raw
    const handle = raw.retain()
    raw.retain()
    const id = raw.id(handle)
    ok(api.cuCtxSetCurrent(handle))
    const address = raw.alloc(256)
    ok(api.cuDevicePrimaryCtxReset_v2(0))
    expect(raw.primaryState()).toEqual([0, 0])
    expect(raw.current()).toBe(handle)
    expect(api.cuCtxGetId(handle, [0])).toBe(709)
    expect(raw.tryAlloc()).toBe(709)
    ok(api.cuCtxSetCurrent(handle))
    expect(raw.retain()).toBe(handle)
    expect(raw.id(handle)).toBe(id + 1)
    expect(raw.alloc(256)).toBe(address)
    const releases = [0, 1, 2, 3].map(() => [api.cuDevicePrimaryCtxRelease_v2(0), raw.primaryState()[1]].join())
    expect(releases).toEqual(["0,1", "0,1", "0,0", "201,0"])
  })

  inContext(test)("has properties", (raw) => {
    const { api } = raw
    const context = raw.current()
    const limit = (id: number) => result((out) => api.cuCtxGetLimit(out, id))
    expect(result((out) => api.cuCtxGetApiVersion(context, out))).toBe(3020)
    expect(result((out) => api.cuCtxGetFlags(out))).toBe(0)
    expect(results((least, greatest) => api.cuCtxGetStreamPriorityRange(least, greatest))).toEqual([0, -5])
    expect([0, 2, 4, 5].map(limit)).toEqual([1024, 8388608, 2048, 64])
    const major = result((out) => api.cuDeviceGetAttribute(out, DeviceAttribute.computeCapabilityMajor, 0))
    expect(api.cuCtxGetLimit([0], Limit.deviceRuntimeSyncDepth)).toBe(major >= 9 ? 215 : 0)
    expect(api.cuCtxGetLimit([0], 99)).toBe(1)
    ok(api.cuCtxSetLimit(Limit.stackSize, 1000))
    expect(limit(Limit.stackSize)).toBe(1008)
    ok(api.cuCtxSetCacheConfig(1))
    expect(result((out) => api.cuCtxGetCacheConfig(out))).toBe(1)
    expect(api.cuCtxSetCacheConfig(9)).toBe(1)
    ok(api.cuCtxSetSharedMemConfig(2))
    expect(result((out) => api.cuCtxGetSharedMemConfig(out))).toBe(1)
    expect(result((out) => api.cuModuleGetLoadingMode(out))).toBe(2)
  })

  inContext(test)("tells its own from another context's", (raw) => {
    const { api } = raw
    const context = raw.current()
    const own = raw.event()
    const other = raw.create()
    const foreign = raw.event()
    ok(api.cuCtxPopCurrent_v2([0]))
    expect(api.cuCtxEnablePeerAccess(other, 0)).toBe(217)
    expect(api.cuCtxDisablePeerAccess(other)).toBe(705)
    const answers = [
      api.cuCtxRecordEvent(context, own),
      api.cuCtxRecordEvent(context, foreign),
      api.cuCtxWaitEvent(context, foreign)
    ]
    expect(answers).toEqual(raw.library.has("cuCtxRecordEvent") ? [0, 400, 0] : [36, 36, 36])
    ok(api.cuCtxDestroy_v2(other))
  })
}

const unrecognised = "Binary format for key='0', ident='' is not recognized"
const images: ReadonlyArray<readonly [name: string, text: string, status: number, log: string]> = [
  ["nothing", "", 200, unrecognised],
  ["garbage", "this is not PTX", 200, unrecognised],
  ["a byte order mark", `\ufeff${ptx}`, 200, unrecognised],
  ["CUDA C", "__global__ void k() {}", 200, unrecognised],
  ["CRLF", ptx.replaceAll("\n", "\r\n"), 0, ""],
  ["leading blank lines", `\n\n${ptx}`, 0, ""],
  ["a non-ASCII comment", `// é\n${ptx}`, 218, "Unexpected non-ASCII character encountered on line 1"],
  ["a syntax error", `${header}.visible .entry k() { bad; }`, 218, "ptx input, line 4; error"],
  [".version 99.0", ptx.replace("8.0", "99.0"), 222, "line 1; fatal   : Unsupported .version 99.0"]
]

const work = (test: RawTest): void => {
  for (const [name, text, status, message] of images) {
    test(`answers ${status} to an image of ${name}`, (raw) => {
      const log = raw.errorLog()
      expect(raw.api.cuModuleLoadDataEx([0], raw.text(text), ...log.options)).toBe(status)
      expect(log.read()).toContain(message)
    })
  }

  test("finds symbols and parameters", (raw) => {
    const { api } = raw
    const module = raw.module()
    expect(api.cuModuleGetFunction([0], module, "absent")).toBe(500)
    expect(results((address, bytes) => api.cuModuleGetGlobal_v2(address, bytes, module, "counter"))[1]).toBe(4)
    expect(api.cuModuleGetGlobal_v2([0], [0], module, "absent")).toBe(500)
    const kernel = raw.kernel("mixed", module)
    expect(api.cuFuncSetAttribute(kernel, FunctionAttribute.registers, 8)).toBe(1)
    if (!raw.library.has("cuFuncGetParamInfo")) return
    const layout = [0, 1, 2, 3, 4].map((index) =>
      results((at, size) => api.cuFuncGetParamInfo(kernel, index, at, size))
    )
    expect(layout.join(" ")).toBe("0,1 8,8 16,2 32,32 64,8")
    expect(api.cuFuncGetParamInfo(kernel, 5, [0], [0])).toBe(1)
  })

  test("checks launches", (raw) => {
    const kernel = raw.kernel("empty")
    const shapes = [{ grid: 0 }, { block: 1025 }, { sharedBytes: 65536 }]
    expect(shapes.map((shape) => raw.launch(kernel, 0, [], shape))).toEqual([1, 1, 1])
    ok(raw.api.cuFuncSetAttribute(kernel, FunctionAttribute.maxDynamicSharedBytes, 65536))
    ok(raw.launch(kernel, 0, [], { sharedBytes: 65536 }))
    ok(raw.api.cuCtxSynchronize())
  })

  test("checks allocations and copies", (raw) => {
    const { api } = raw
    const pool = raw.pool()
    expect(raw.tryAlloc(0)).toBe(1)
    expect(raw.fromPool(pool, 0, 0)).toBe(0)
    ok(api.cuMemPoolDestroy(pool))
    expect(raw.tryAlloc(2 ** 50)).toBe(2)
    const address = raw.alloc(256)
    expect(api.cuMemcpyHtoDAsync_v2(address, raw.at(new Uint8Array(512)), 512, 0)).toBe(1)
    expect([api.cuMemFree_v2(address), api.cuMemFree_v2(address)]).toEqual([0, 1])
  })

  for (const another of [false, true]) {
    test(`needs no binding for a resource, with ${another ? "another" : "no"} context current`, async (raw) => {
      const { api } = raw
      const [module, stream, event, address, pool] = [
        raw.module(),
        raw.stream(),
        raw.event(),
        raw.alloc(256),
        raw.pool()
      ]
      const kernel = raw.kernel("empty", module)
      const host = raw.at(new Uint8Array(256))
      ok(api.cuCtxPopCurrent_v2([0]))
      const other = another ? raw.create() : 0
      ok(raw.launch(kernel, stream))
      expect(raw.launch(kernel, 0)).toBe(another ? 400 : 201)
      ok(api.cuEventRecord(event, stream))
      ok(await raw.finish(stream))
      ok(api.cuEventQuery(event))
      ok(api.cuMemcpyHtoDAsync_v2(address, host, 256, stream))
      ok(api.cuMemcpyDtoHAsync_v2(host, address, 256, stream))
      ok(api.cuMemsetD8Async(address, 0, 256, stream))
      ok(api.cuMemFreeAsync(raw.fromPool(pool, 256, stream), stream))
      raw.kernel("add", module)
      ok(api.cuMemFree_v2(address))
      ok(api.cuModuleUnload(module))
      ok(api.cuEventDestroy_v2(event))
      ok(api.cuStreamDestroy_v2(stream))
      ok(api.cuMemPoolDestroy(pool))
      if (another) ok(api.cuCtxDestroy_v2(other))
    })
  }

  test("lets some calls spoil a capture", (raw) => {
    const { api } = raw
    const stream = raw.stream()
    const during = (mode: number, call: () => number) => {
      const graph: Out = [0]
      ok(api.cuStreamBeginCapture_v2(stream, mode))
      const answers = [call(), api.cuStreamEndCapture(stream, graph)]
      if (graph[0] !== 0) ok(api.cuGraphDestroy(graph[0]))
      return answers
    }
    expect(during(CaptureMode.global, raw.tryAlloc)).toEqual([900, 901])
    expect(during(CaptureMode.relaxed, raw.tryAlloc)).toEqual([0, 0])
    expect(during(CaptureMode.relaxed, () => api.cuStreamQuery(stream))).toEqual([900, 901])
    expect(during(CaptureMode.relaxed, () => api.cuCtxSynchronize())).toEqual([900, 901])
  })
}

export const recordedAnswers = (test: RawTest): void => {
  describe("contexts", () => contexts(test))
  describe("modules, memory and streams", () => work(inContext(test)))
}
