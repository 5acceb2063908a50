import { expect, it, vi } from "vitest"
import { Status } from "../../src/errors/status.js"
import type { Out } from "../../src/native/ffi/signature.js"
import { allCalls } from "../support/allCalls.js"
import { backendFor, describeFake, patiently, watchWorkers } from "./fakeDriver.js"

describeFake("the driver thread", ({ build }) => {
  const setUp = async () => {
    const workers = watchWorkers()
    const backend = backendFor({ library: build() })
    const api = allCalls(await backend.load())
    /** Starts a call that stays inside the library until it is let go. */
    const block = async () => {
      api.cuEventRecord(0, 0)
      const call = backend.offload(0, "cuCtxSynchronize")
      await vi.waitFor(() => expect(api.cuEventQuery(0)).toBe(0), patiently)
      return { call, letGo: () => api.cuEventDestroy_v2(0) }
    }
    return { api, backend, block, workers }
  }

  it("makes calls before cuInit, with or without a context, and before load", async () => {
    const backend = backendFor({ library: build() })
    const version: Out = [0]
    expect(await backend.offload(7, "cuDriverGetVersion", version)).toBe(0)
    expect(version).toEqual([13000])
    expect(await backend.offload(0, "cuInit", 0)).toBe(0)
  })

  it("binds the context there, leaves none behind, and does not touch this thread's", async () => {
    const { api, backend } = await setUp()
    api.cuInit(0)
    api.cuCtxSetCurrent(11)
    const out: Out = [0]
    await backend.offload(2 ** 40, "cuCtxGetCurrent", out)
    expect(out).toEqual([2 ** 40])
    await backend.offload(22, "cuCtxCreate_v2", out, 0, 0)
    await backend.offload(0, "cuCtxGetDevice", out)
    expect(out, "the depth of its stack").toEqual([0])
    api.cuCtxGetCurrent(out)
    expect(out).toEqual([11])
  })

  it("does not make a call whose context cannot be bound", async () => {
    const { api, backend } = await setUp()
    api.cuInit(0)
    const earlierCalls: Out = [-1]
    expect(await backend.offload(0xbad, "cuDeviceGetCount", [0])).toBe(Status.INVALID_CONTEXT)
    api.cuDeviceGetCount(earlierCalls)
    expect(earlierCalls).toEqual([0])
  })

  it("runs any number of calls in order, from its very start", async () => {
    const backend = backendFor({ library: build() })
    const outs = Array.from({ length: 1000 }, (): Out => [-1])
    await Promise.all(outs.map((out) => backend.offload(0, "cuDeviceGetCount", out)))
    expect(outs.flat()).toEqual(outs.map((_, index) => index))
  })

  it("survives a call with an argument of the wrong type", async () => {
    const { backend, workers } = await setUp()
    await expect(backend.offload(0, "cuInit", "zero" as never)).rejects.toThrow(/expected number/)
    await expect(backend.offload(0, "cuInit", Symbol() as never)).rejects.toThrow(/could not be cloned/)
    expect(await backend.offload(0, "cuInit", 0)).toBe(0)
    expect(workers).toHaveLength(1)
  })

  it("rejects pending calls when it dies, and starts again with the library's state intact", async () => {
    const { backend, block, workers } = await setUp()
    await backend.offload(0, "cuInit", 0)
    const { call, letGo } = await block()
    const outcomes = Promise.allSettled([call, backend.offload(0, "cuInit", 0)])
    const stopped = workers[0]?.terminate()
    letGo()
    await stopped
    const died = { status: "rejected", reason: { message: expect.stringContaining("thread stopped") } }
    expect(await outcomes).toMatchObject([died, died])
    expect(await backend.offload(0, "cuCtxGetCurrent", [0])).toBe(0)
    expect(workers).toHaveLength(2)
  })

  it("stops at close once pending calls are done, and starts again on demand", async () => {
    const { backend, block, workers } = await setUp()
    const { call, letGo } = await block()
    const closed = backend.close()
    const late = backend.offload(0, "cuInit", 0)
    letGo()
    await closed
    expect(await Promise.all([call, late])).toEqual([0, 0])
    expect(workers.map(({ threadId }) => threadId)).toEqual([-1])
    expect(await backend.offload(0, "cuInit", 0)).toBe(0)
  })

  it("is not left running by a close during load", async () => {
    const workers = watchWorkers()
    const backend = backendFor({ library: build() })
    await Promise.all([backend.load(), backend.close()])
    expect(workers.map(({ threadId }) => threadId)).toEqual([-1])
  })
})
