import { execFileSync } from "node:child_process"
import { symlinkSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { setFlagsFromString } from "node:v8"
import { runInThisContext } from "node:vm"
import { expect, expectTypeOf, it } from "vitest"
import { Status } from "../../src/errors/status.js"
import type { Backend } from "../../src/native/Backend.js"
import { cuda } from "../../src/native/cuda/descriptor.js"
import { type CallArgs, type CallName, signatures } from "../../src/native/cuda/signatures.js"
import { bindCalls } from "../../src/native/ffi/bindCalls.js"
import { LibraryLoadError } from "../../src/native/ffi/LibraryLoadError.js"
import { openSharedLibrary } from "../../src/native/ffi/sharedLibrary.js"
import type { Id, Out } from "../../src/native/ffi/signature.js"
import { allCalls } from "../support/allCalls.js"
import { scratch } from "../support/nvrtc.js"
import { describeWith, findCompiler } from "../support/toolkit.js"
import { backendFor, describeFake, lastCall } from "./fakeDriver.js"

type Caller = <N extends CallName>(name: N, ...args: CallArgs<N>) => Promise<number>

const callers: Record<string, (backend: Backend) => Caller> = {
  "on this thread":
    (backend) =>
    async (name, ...args) =>
      allCalls(await backend.load())[name](...args),
  "on the driver thread":
    (backend) =>
    (name, ...args) =>
      backend.offload(0, name, ...args)
}

const HIGH = 0x7fff_8000_0001

for (const [where, makeCaller] of Object.entries(callers)) {
  describeFake(`calls ${where}`, ({ build }) => {
    const setUp = async (flags: Array<string> = []) => {
      const backend = backendFor({ library: build({ flags }) })
      return { library: await backend.load(), call: makeCaller(backend) }
    }

    it("pass integers, handles, addresses and strings whole", async () => {
      const { call, library } = await setUp()
      const seen = async (status: Promise<number>) => `${await status}: ${lastCall(library)}`
      expect(await seen(call("cuCtxSetLimit", -(2 ** 31), 2 ** 53 - 1))).toBe("0: -2147483648 9007199254740991")
      expect(await seen(call("cuMemsetD8Async", HIGH, 255, 2 ** 32 + 1, 0))).toBe("0: 7fff80000001 255 4294967297 0")
      expect(await seen(call("cuMemsetD16Async", 1, 65535, 2, HIGH))).toBe("0: 1 65535 2 7fff80000001")
      expect(await seen(call("cuMemsetD32Async", 1, 2 ** 32 - 1, 2, 3))).toBe("0: 1 4294967295 2 3")
      for (const memory of [new ArrayBuffer(8), new SharedArrayBuffer(8)]) {
        Buffer.from(memory).write("..data..")
        const status = call("cuLinkAddData_v2", 1, 2, library.addressOf(memory) + 2, 4, "naïve", 3, 0, HIGH)
        expect(await seen(status)).toBe("0: 1 2 data naïve 3 0 7fff80000001")
        expect(memory.byteLength).toBe(8)
      }
    })

    it("fill every kind of out parameter with a number", async () => {
      const { call } = await setUp()
      const a: Out = [0]
      const b: Out = [0]
      await call("cuDevicePrimaryCtxGetState", 0, a, b)
      expect([a, b]).toEqual([[2 ** 32 - 2], [-5]])
      await call("cuMemGetInfo_v2", a, b)
      expect([a, b]).toEqual([[2 ** 33 - 1], [2 ** 53 - 1]])
      await call("cuEventElapsedTime", a, 1, 2)
      await call("cuCtxCreate_v2", b, 4, 1)
      expect([a, b]).toEqual([[1.5], [0x7f00_0000_0005]])
    })

    it("leave no earlier result in the out parameter of a failed call", async () => {
      const { call } = await setUp()
      const id: Out = [0]
      expect([await call("cuCtxGetId", HIGH, id), id[0]]).toEqual([0, HIGH + 1])
      expect([await call("cuCtxGetId", 0, id), id[0]]).toEqual([Status.INVALID_CONTEXT, 0])
    })

    it("read and write exactly the bytes of a view", async () => {
      const { call } = await setUp()
      const bytes = Uint8Array.of(1, 2, 3, 4, 5, 6)
      await call("cuMemPoolGetAttribute", 1, 10, bytes.subarray(1, 5))
      expect([...bytes]).toEqual([1, 12, 13, 14, 15, 6])
    })

    it("answer for a symbol that the driver lacks", async () => {
      const { call, library } = await setUp()
      expect([library.has("cuInit"), library.has("cuGraphLaunch")]).toEqual([true, false])
      expect(await call("cuGraphLaunch", 1, 2)).toBe(Status.CALL_REQUIRES_NEWER_DRIVER)
      expect(await call("cuGraphLaunch", 1, 2)).toBe(Status.CALL_REQUIRES_NEWER_DRIVER)
    })

    it("give a stub's status", async () => {
      const { call } = await setUp(["-DINIT_STATUS=34"])
      expect(await call("cuInit", 0)).toBe(Status.STUB_LIBRARY)
    })
  })
}

describeFake("a loaded library", ({ build, directory }) => {
  it("binds koffi's own functions into an object with fast properties", async () => {
    const { api } = await backendFor({ library: build() }).load()
    expect(Object.keys(api)).toEqual(Object.keys(signatures))
    const early = api.cuStreamQuery
    api.cuStreamQuery(1)
    api.cuEventRecord(1, 2)
    api.cuCtxGetId(1, [0])
    const bound = api.cuStreamQuery
    expect([String(bound), String(api.cuEventRecord)].join()).toMatch(/native code.*native code/)
    expect(early(1)).toBe(0)
    expect(api.cuStreamQuery).toBe(bound)
    setFlagsFromString("--allow-natives-syntax")
    const isFast = runInThisContext("(object) => %HasFastProperties(object)") as (object: object) => boolean
    expect(isFast(api)).toBe(true)
  })

  it("is one object for one file, under whatever name, and knows its real path", async () => {
    const file = build()
    const link = join(directory, "link with spaces é.so")
    symlinkSync(file, link)
    const [first, second, other] = await Promise.all(
      [link, file, build()].map((library) => backendFor({ library }).load())
    )
    expect(first?.path).toBe(file)
    expect(second).toBe(first)
    expect(other).not.toBe(first)
  })

  it("lists the named file alone, with the reason, when it is of no use", async () => {
    const text = join(directory, "text.so")
    writeFileSync(text, "not a library\n".repeat(100))
    const cases: Array<[string, RegExp]> = [
      [join(directory, "absent.so"), /no such file/i],
      [text, /ELF|format|mach-o/i],
      [directory, /directory|not a file/i],
      [build({ flags: ["-DNO_INIT"] }), /does not export cuInit/],
      [`${build()}\0.txt`, /not a valid file name/],
      ["x".repeat(5000), /not a valid file name/]
    ]
    for (const [library, reason] of cases) {
      const error: unknown = await backendFor({ library })
        .load()
        .catch((error: unknown) => error)
      expect(error).toBeInstanceOf(LibraryLoadError)
      expect(error).toMatchObject({ tried: [{ path: library, reason: expect.stringMatching(reason) }] })
    }
  })

  it("remembers success, and not failure", async () => {
    const backend = backendFor({ library: join(directory, "late.so") })
    await expect(backend.load()).rejects.toBeInstanceOf(LibraryLoadError)
    await expect(backend.offload(0, "cuInit", 0)).rejects.toBeInstanceOf(LibraryLoadError)
    build({ name: "late.so" })
    expect(await backend.load()).toBe(await backend.load())
  })

  it("is the first usable candidate, and a stub only when there is no other", async () => {
    const [absent, wrong, stub, real] = [
      "libabsent.so",
      build({ flags: ["-DNO_INIT"] }),
      build({ name: "stubs/libcuda.so" }),
      build()
    ]
    const { library, tried } = await openSharedLibrary(
      [absent, wrong, stub, real, build()],
      "cuInit",
      cuda.abi.stubPath
    )
    expect(library?.path).toBe(real)
    expect(tried.map(({ path }) => path)).toEqual([absent, wrong, stub])
    expect((await openSharedLibrary([stub, absent], "cuInit", cuda.abi.stubPath)).library?.path).toBe(stub)
  })
})

describeWith("a call that returns no status", { cc: findCompiler() }, ({ cc }) => {
  const source = `
    static unsigned long long kept;
    const char *describe(int code) { return code == 0 ? 0 : "naïve"; }
    void keep(unsigned long long id) { kept = id; }
    unsigned long long next(void) { return kept + 1; }
    int status(void) { return -3; }`
  const calls = { describe: ["int"], keep: ["id"], next: [], status: [], absentText: [], absentId: [] } as const
  const results = { describe: "string", keep: "void", next: "id", absentText: "string", absentId: "id" } as const

  const open = async () => {
    const file = scratch()("libresults.so")
    execFileSync(cc, ["-shared", "-fPIC", "-o", file, "-x", "c", "-"], { input: source })
    const { library } = await openSharedLibrary([file], "status")
    return bindCalls(library!, { calls, results, slowCalls: [], landmark: "status", statuses: {}, absentCallStatus: 9 })
  }

  it("gives a string, which is empty for NULL, beside calls that give a status", async () => {
    const api = await open()
    expect([api.describe(1), api.describe(0), api.status()]).toEqual(["naïve", "", -3])
    expectTypeOf(api.describe).returns.toEqualTypeOf<string>()
    expectTypeOf(api.status).returns.toEqualTypeOf<number>()
  })

  it("takes and gives all 64 bits of an id", async () => {
    const api = await open()
    api.keep(2n ** 64n - 3n)
    api.keep(api.next())
    expect(api.next()).toBe(2n ** 64n - 1n)
    api.keep(4)
    expect(api.next()).toBe(5)
    expectTypeOf(api.next).returns.toEqualTypeOf<Id>()
  })

  it("gives an empty result, not a status, if the library lacks it", async () => {
    const api = await open()
    expect([api.absentText(), api.absentId()]).toEqual(["", 0])
  })
})
