/** What the CUDA documentation promises of streams, graphs, copies and linking, as tests for any Backend. */
import { expect } from "vitest"
import { Status } from "../../src/errors/status.js"
import { CaptureMode, JitInput, MemoryType } from "../../src/native/cuda/constants.js"
import { Struct, writeU64 } from "../../src/native/cuda/structs.js"
import { header, ok, ptx, type Raw, result, results } from "./raw.js"
import type { RawTest } from "./recorded.js"

const caller = `${header}
.extern .func (.param .u32 r) answer();
.visible .entry ask(.param .u64 p) {
  .reg .b32 %r;
  .reg .b64 %rd;
  {
    .param .u32 got;
    call.uni (got), answer, ();
    ld.param.u32 %r, [got];
  }
  ld.param.u64 %rd, [p];
  st.global.u32 [%rd], %r;
  ret;
}`
const callee = `${header}.visible .func (.param .u32 r) answer() { st.param.u32 [r], 42; ret; }`

/** A stream, four zeroed words, and a way to add to them. */
const counters = (raw: Raw) => {
  const [stream, address, kernel] = [raw.stream(), raw.alloc(16), raw.kernel("add")]
  ok(raw.api.cuMemsetD32Async(address, 0, 4, stream))
  const add = (value: number, on = stream) => ok(raw.launch(kernel, on, [address, value], { block: 4 }))
  return { stream, address, add, read: (on = stream) => raw.words(address, 4, on) }
}

export const documentedBehaviour = (test: RawTest): void => {
  test("orders two streams by an event, and times it", async (raw) => {
    const { api } = raw
    const { add, read, stream } = counters(raw)
    const [second, start, end] = [raw.stream(), raw.event(), raw.event()]
    ok(api.cuEventRecord(start, stream))
    add(1)
    ok(api.cuEventRecord(end, stream))
    ok(api.cuStreamWaitEvent(second, end, 0))
    add(2, second)
    expect(await read(second)).toEqual([3, 3, 3, 3])
    expect(result((out) => api.cuEventElapsedTime(out, start, end))).toBeGreaterThan(0)
    expect(api.cuEventElapsedTime([0], start, raw.event())).toBe(Status.INVALID_HANDLE)
  })

  test("fills at every width and alignment", async (raw) => {
    const { api } = raw
    const { address, read, stream } = counters(raw)
    ok(api.cuMemsetD8Async(address + 1, 0xab, 9, stream))
    ok(api.cuMemsetD16Async(address + 10, 0x1234, 2, stream))
    expect(await read()).toEqual([0xababab00, 0xabababab, 0x1234abab, 0x1234])
    ok(api.cuMemsetD2D32Async(address, 8, 5, 1, 2, stream))
    expect(await read()).toEqual([5, 0xabababab, 5, 0x1234])
    expect(api.cuMemsetD32Async(address + 2, 0, 1, stream)).toBe(Status.INVALID_VALUE)
  })

  test("copies rectangles, and between allocations", async (raw) => {
    const { address, stream } = counters(raw)
    const { at, size } = Struct.CUDA_MEMCPY2D
    const copy = new DataView(new ArrayBuffer(size))
    copy.setInt32(at.srcMemoryType, MemoryType.host, true)
    copy.setInt32(at.dstMemoryType, MemoryType.device, true)
    const source = raw.at(Uint32Array.of(1, 2, 3, 4, 5, 6))
    const fields = { srcHost: source, srcPitch: 12, dstDevice: address, dstPitch: 8, WidthInBytes: 8, Height: 2 }
    for (const [name, value] of Object.entries(fields)) writeU64(copy, at[name as keyof typeof fields], value)
    ok(raw.api.cuMemcpy2DAsync_v2(new Uint8Array(copy.buffer), stream))
    const other = raw.alloc(16)
    ok(raw.api.cuMemcpyDtoDAsync_v2(other, address, 16, stream))
    expect(await raw.words(other, 4, stream)).toEqual([1, 2, 4, 5])
    expect(results((base, bytes) => raw.api.cuMemGetAddressRange_v2(base, bytes, other + 4))).toEqual([other, 16])
  })

  test("replays and updates a graph", async (raw) => {
    const { api } = raw
    const { add, read, stream } = counters(raw)
    const graphs = [[1], [10], [1, 1]].map((values) => raw.capture(stream, () => values.forEach((value) => add(value))))
    expect(await read()).toEqual([0, 0, 0, 0])
    const exec = result((out) => api.cuGraphInstantiateWithFlags(out, graphs[0]!, 0))
    const info = Buffer.alloc(Struct.CUgraphExecUpdateResultInfo.size)
    ok(api.cuGraphLaunch(exec, stream))
    ok(api.cuGraphExecUpdate_v2(exec, graphs[1]!, info))
    ok(api.cuGraphLaunch(exec, stream))
    expect(api.cuGraphExecUpdate_v2(exec, graphs[2]!, info)).toBe(Status.GRAPH_EXEC_UPDATE_FAILURE)
    expect(info.readInt32LE(0)).toBe(2)
    expect(await read()).toEqual([11, 11, 11, 11])
    ok(api.cuGraphExecDestroy(exec))
    for (const graph of graphs) ok(api.cuGraphDestroy(graph))
  })

  test("captures a forked stream only if it joins again", (raw) => {
    const { api } = raw
    const { add, stream } = counters(raw)
    const [side, event] = [raw.stream(), raw.event()]
    const follow = (leader: number, follower: number) => {
      ok(api.cuEventRecord(event, leader))
      ok(api.cuStreamWaitEvent(follower, event, 0))
    }
    const graph = raw.capture(stream, () => {
      follow(stream, side)
      add(1, side)
      follow(side, stream)
    })
    ok(api.cuGraphDestroy(graph))
    ok(api.cuStreamBeginCapture_v2(stream, CaptureMode.relaxed))
    follow(stream, side)
    add(1, side)
    expect(api.cuStreamEndCapture(stream, [0])).toBe(Status.STREAM_CAPTURE_UNJOINED)
  })

  test("links two units", async (raw) => {
    const { api } = raw
    const { address, read, stream } = counters(raw)
    const link = result((out) => api.cuLinkCreate_v2(0, 0, 0, out))
    for (const text of [caller, callee]) {
      ok(api.cuLinkAddData_v2(link, JitInput.ptx, raw.text(text), text.length + 1, "unit", 0, 0, 0))
    }
    const [image] = results((out, bytes) => api.cuLinkComplete(link, out, bytes))
    const module = result((out) => api.cuModuleLoadDataEx(out, image, 0, 0, 0))
    ok(api.cuLinkDestroy(link))
    ok(raw.launch(raw.kernel("ask", module), stream, [address]))
    expect(await read()).toEqual([42, 0, 0, 0])
  })

  test("gives each context its own copy of a library's variable", async (raw) => {
    const { api } = raw
    const library = result((out) => api.cuLibraryLoadData(out, raw.text(ptx), 0, 0, 0, 0, 0, 0))
    const kernel = result((out) => api.cuLibraryGetKernel(out, library, "add"))
    const resolve = () => result((out) => api.cuKernelGetFunction(out, kernel))
    const variable = () => results((address, bytes) => api.cuLibraryGetGlobal(address, bytes, library, "counter"))[0]
    const [first, stream] = [resolve(), raw.stream()]
    ok(raw.launch(first, stream, [variable(), 1]))
    expect(await raw.words(variable(), 1, stream)).toEqual([8])
    const other = raw.create()
    expect(resolve()).not.toBe(first)
    ok(api.cuCtxDestroy_v2(other))
    ok(api.cuLibraryUnload(library))
  })

  test("limits a cooperative grid to what is resident", (raw) => {
    const kernel = raw.kernel("empty")
    const [grid, block] = results((blocks, threads) =>
      raw.api.cuOccupancyMaxPotentialBlockSize(blocks, threads, kernel, 0, 0, 256)
    )
    expect(block).toBe(256)
    const resident = result((out) => raw.api.cuOccupancyMaxActiveBlocksPerMultiprocessor(out, kernel, block, 0))
    expect(grid % resident).toBe(0)
    expect(raw.launch(kernel, 0, [], { grid: grid + 1, block, cooperative: true })).toBe(720)
    ok(raw.launch(kernel, 0, [], { grid: 2, block, cooperative: true }))
  })
}
