import { describe, expect, it } from "@effect/vitest"
import { Effect, Layer } from "effect"
import { Cuda, CudaModule, CudaStream } from "effect-cuda"
import { MockDriver } from "effect-cuda/testing"
import { readFileSync } from "node:fs"
import { families } from "../../src/mock/ptx/instructions/index.js"
import { limits } from "../../src/mock/ptx/limits.js"
import { operandCounts } from "../../src/mock/ptx/syntax/opcodes.js"
import { runCase } from "./case.js"
import { kernelWith, load, type Options } from "./engine.js"
import { buildNames, compiled, pathOf, recorded } from "./fixtures.js"
import { printing } from "./kernelSuites.js"

const resultOf = (statements: string, options: Options = {}, declarations = "", length = 1) => {
  const out = new Int32Array(length)
  load(kernelWith(statements, declarations)).run("k", options, out)
  return [...out]
}

const STORE_BY_THREAD = "mov.u32 s, %tid.x; mad.wide.u32 w, s, 4, out; st.global.u32 [w], r;"

describe("running", () => {
  for (const build of buildNames) {
    it.effect(`prints what the GPU printed, built for ${build}`, () => {
      let text = ""
      const driver = MockDriver.layer({ print: (part) => (text += part) })
      return Effect.gen(function* () {
        yield* runCase(yield* CudaModule.load(compiled("language", build)), printing)
        yield* CudaStream.synchronize()
        expect(text).toBe(recorded("printf", "printing").toString())
      }).pipe(Effect.scoped, Effect.provide(Cuda.layer().pipe(Layer.provideMerge(driver))))
    })
  }

  it("gives the same order of atomics and the same clock, however a run is sliced", () => {
    const ptx = kernelWith(`mov.u32 s, 0;
      again: atom.global.add.u32 r, [out], 1; add.u32 s, s, 1; setp.lt.u32 p, s, 1500; @p bra again;
      bar.sync 0; mov.u32 s, %clock; xor.b32 r, r, s;
      mov.u32 s, %ctaid.x; mad.wide.u32 w, s, 160, out; add.u64 out, w, 4; ${STORE_BY_THREAD}`)
    const [whole, sliced] = [Infinity, 0].map((slice) => {
      const out = new Int32Array(121)
      load(ptx).start("k", { grid: 3, block: 40 }, out).finish(slice)
      return out
    })
    expect(whole![0]).toBe(120 * 1500)
    expect(sliced).toEqual(whole)
  })

  it("keeps two launches of one kernel apart when their steps interleave", () => {
    const { start } = load(
      kernelWith(`mov.u32 s, 0; again: ld.param.u64 w, [argument]; red.global.add.u32 [w], 1;
      add.u32 s, s, 1; setp.lt.u32 p, s, 50000; @p bra again;`)
    )
    const outs = [new Int32Array(1), new Int32Array(1)]
    const launches = outs.map((out, at) => start("k", { block: at + 1 }, out))
    expect(launches.map(({ run }) => run.step(0))).toEqual([false, false])
    for (const launch of launches) launch.finish(0)
    expect(outs.map(([count]) => count)).toEqual([50_000, 100_000])
  })

  it("advances the timer with instructions, so that a wait of 200 ms takes few of them", () => {
    const spin = `.reg .b64 start; mov.u64 start, %globaltimer;
      again: mov.u64 w, %globaltimer; sub.u64 w, w, start; setp.lt.u64 p, w, 200000000; @p bra again;
      cvt.u32.u64 r, w; st.global.u32 [out], r;`
    expect(resultOf(spin, { instructionBudget: 250_000 })[0]).toBeGreaterThanOrEqual(200_000_000)
  })

  it("gathers a warp again after a branch, for activemask", () => {
    const masks = resultOf(
      `mov.u32 s, %tid.x; setp.lt.u32 p, s, 2; mov.u32 r, 0; @!p bra join; activemask.b32 r;
       join: activemask.b32 s; shl.b32 r, r, 8; or.b32 r, r, s; ${STORE_BY_THREAD}`,
      { block: 4 },
      "",
      4
    )
    expect(masks).toEqual([0x30f, 0x30f, 0xf, 0xf])
  })

  it("does not wait at a barrier for threads that have exited", () => {
    const count = "mov.u32 s, %tid.x; setp.ge.u32 p, s, 40; @p exit; bar.red.popc.u32 r, 0, !p; st.global.u32 [out], r;"
    expect(resultOf(count, { block: 128 })).toEqual([40])
  })

  it("gives poison to a lane that shuffles from one that has exited", () => {
    const shuffled = resultOf(`shfl.sync.down.b32 r, 7, 1, 31, -1; ${STORE_BY_THREAD}`, { block: 2 }, "", 2)
    expect(shuffled).toEqual([7, 0x7ffd7ffd])
  })

  it("runs indirect branches, vector registers and elect", () => {
    const results = resultOf(
      `.reg .v2 .b32 v; mov.u32 s, %tid.x; mov.v2.b32 v, {10, 20}; table: .branchtargets first, second; brx.idx s, table;
       first: mov.b32 r, v.x; bra done; second: mov.b32 r, v.y;
       done: elect.sync _|p, 3; @p add.u32 r, r, 1; ${STORE_BY_THREAD}`,
      { block: 2 },
      "",
      2
    )
    expect(results).toEqual([11, 20])
  })

  it("runs a kernel that is long enough to be cut into many functions", () => {
    const steps = "add.u32 r, r, s; xor.b32 s, s, 1;\n".repeat(5000)
    expect(resultOf(`mov.u32 r, 0; mov.u32 s, 2; ${steps} st.global.u32 [out], r;`)).toEqual([12_500])
  })

  it.each([
    ["trap;", /executed trap/],
    ["bar.sync 1, 64;", /expects 64 threads/],
    ["bar.sync 16;", /from 0 to 15/],
    ["mov.u32 s, %tid.x; bar.sync s;", /of its warp is at barrier 0/],
    ["bar.warp.sync 1;", /Lane 1 is not in its own mask/],
    [
      "mov.u32 s, %tid.x; setp.eq.u32 p, s, 0; @p bar.warp.sync 3; @!p vote.sync.any.pred p, p, 3;",
      /can never complete/
    ],
    ["st.param.u32 [argument], 1;", /read-only/],
    ["prototype: .callprototype _ (); call out, prototype;", /not to a function/],
    ["alloca.u64 w, 1000000;", /stack grew/],
    [
      ".shared .u32 cell; mov.u32 s, %tid.x; setp.eq.u32 p, s, 1; @p st.shared.u32 [cell], 0; red.shared.add.u32 [cell], 1;",
      /races with the atomic update/
    ]
  ])("faults on %s", (statements, message) => {
    expect(() => resultOf(statements, { block: 2, detectRaces: true })).toThrow(message)
  })
})

describe("a kernel's heap", () => {
  const declarations = ".extern .func (.param .b64 a) malloc(.param .b64 n); .extern .func free(.param .b64 a);"
  const [malloc, free, use] = ["mov.b64 w, 8; call (w), malloc, (w);", "call free, (w);", "st.u32 [w+4], 1;"]

  it.each([
    [`${malloc} st.u32 [w+8], 1;`, /0 bytes past the end of a 8-byte/],
    [`${malloc} again: ${use} ${free} bra again;`, /that a kernel has freed/],
    [`${malloc} ${free} ${free}`, /already freed/]
  ])("faults on %s", (statements, message) => {
    expect(() => resultOf(statements, {}, declarations)).toThrow(message)
  })
})

describe("docs/ptx-support.md", () => {
  const page = readFileSync(pathOf("../../docs/ptx-support.md"), "utf8")
  const section = (title: string) => page.split(/^## /m).find((part) => part.startsWith(title)) ?? ""
  /** The names in backquotes in the second column of a section's table. */
  const listed = (title: string) =>
    section(title)
      .split("\n")
      .flatMap((row) => row.split("|")[2]?.match(/(?<=`)[a-z][a-z\d]*(?=`)/g) ?? [])
  const supported = new Set(Object.values(families).flatMap((family) => Object.keys(family)))

  it("lists exactly the instructions that have a handler", () => {
    expect(new Set(listed("Supported instructions"))).toEqual(supported)
  })

  it("lists every other instruction as unsupported", () => {
    expect(new Set(listed("Not supported"))).toEqual(
      new Set([...operandCounts.keys()].filter((name) => !supported.has(name)))
    )
  })

  it("states each limit", () => {
    const stated = section("Limits")
      .match(/(?<=\| )[\d,]+(?= \|$)/gm)
      ?.map((number) => Number(number.replaceAll(",", "")))
    expect(stated).toEqual(Object.values(limits))
  })
})
