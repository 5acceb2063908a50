import { readFileSync } from "node:fs"
import { expect, it } from "vitest"
import { Status } from "../../src/errors/status.js"
import * as constants from "../../src/native/cuda/constants.js"
import { DeviceAttribute } from "../../src/native/cuda/deviceAttributes.js"
import { IPC_HANDLE_BYTES, signatures } from "../../src/native/cuda/signatures.js"
import { Struct } from "../../src/native/cuda/structs.js"
import { NvrtcStatus, signatures as nvrtcSignatures } from "../../src/native/nvrtc/signatures.js"
import { describeWith, findCompiler, findInToolkit } from "../support/toolkit.js"
import { callClaims, type Claim, refutedClaims, type Table } from "./claims.js"
import { spellings } from "./headerNames.js"

/** The tables describe this release. An older header may lack some of their entries. */
const DESCRIBED_VERSION = 13000

/** The only struct that the driver takes by value is an IPC handle, which gets a kind of its own for the compiler. */
const IPC_HANDLE_KIND = `struct k_ipcHandle {
  template <class T> static constexpr bool fits = __is_class(T) && sizeof(T) == ${IPC_HANDLE_BYTES};
};`

const namedKinds = Object.fromEntries(
  Object.entries(signatures).map(([name, kinds]) => [
    name,
    kinds.map((kind) => (typeof kind === "string" ? kind : "ipcHandle"))
  ])
)

const plain = (name: string) => name.replaceAll("_", "").toLowerCase()

const structClaims = (table: Table<{ readonly size: number; readonly at: Table<number> }>): Array<Claim> =>
  Object.entries(table).flatMap(([subject, { at, size }]) => [
    { entry: subject, subject, expression: `sizeof(${subject}) == ${size}` },
    ...Object.entries(at).map(([field, offset]) => ({
      entry: `${subject}.${field}`,
      subject,
      expression: `__builtin_offsetof(${subject}, ${field}) == ${offset}`
    }))
  ])

describeWith(
  "the tables, against cuda.h",
  { cc: findCompiler("c++"), header: findInToolkit("include/cuda.h") },
  ({ cc, header }) => {
    const text = readFileSync(header, "utf8")
    const version = Number(/#define CUDA_VERSION (\d+)/.exec(text)?.[1])
    const code = text.replace(/\/\*[^]*?\*\//g, "")
    const identifiers = new Set(code.match(/\w+/g))
    const byPlainName = new Map(
      [...identifiers].filter((name) => /^CU(DA)?_[A-Z0-9_]+$/.test(name)).map((name) => [plain(name), name])
    )

    const constantClaims = (tables: Table<Table<number>>): Array<Claim> =>
      Object.entries(tables).flatMap(([table, values]) => {
        const spelling = spellings[table]
        if (spelling === undefined) throw new Error(`Say in headerNames.ts how cuda.h spells the keys of ${table}`)
        return Object.entries(values).map(([key, value]) => {
          const name = spelling.irregular?.[key] ?? key
          const subject = byPlainName.get(plain(spelling.prefix + name)) ?? name
          return { entry: `${table}.${key}`, subject, expression: `${subject} == ${value}` }
        })
      })

    /** The entries that the compiler objects to. Each claim is given a line of its own, which errors refer to. */
    const refuted = (all: ReadonlyArray<Claim>): Array<string> => {
      const claims = all.filter(({ subject }) => version >= DESCRIBED_VERSION || identifiers.has(subject))
      expect(claims.length).toBeGreaterThan(0)
      // This macro declares every exported version of each call under its own name.
      return refutedClaims(cc, header, claims, `#define __CUDA_API_VERSION_INTERNAL\n${IPC_HANDLE_KIND}`)
    }

    it("has every signature right", () => expect(refuted(callClaims(namedKinds))).toEqual([]))

    it("has every struct's size and offsets right", () => expect(refuted(structClaims(Struct))).toEqual([]))

    it("has every constant, device attribute and status right", () =>
      expect(refuted(constantClaims({ ...constants, DeviceAttribute, Status }))).toEqual([]))

    it("names every status of the header", (context) => {
      if (version > DESCRIBED_VERSION) context.skip(`cuda.h ${version} is newer than the tables`)
      const named = [...identifiers].filter((name) => name.startsWith("CUDA_ERROR_"))
      expect(named.length).toBeGreaterThan(50)
      expect(named.filter((name) => !(name.slice("CUDA_ERROR_".length) in Status))).toEqual([])
    })

    /** The members of an enumeration of the header that none of the tables has. */
    const leftOut = (enumeration: string, tables: Table<Table<number>>): Array<string> => {
      const body = new RegExp(`enum ${enumeration}_enum \\{([^}]*)\\}`).exec(code)?.[1] ?? ""
      const named = new Set(constantClaims(tables).map(({ subject }) => subject))
      return (body.match(/\bCU_\w+/g) ?? []).filter((name) => !named.has(name))
    }

    it("names every context flag, limit and function attribute of the header", () => {
      const { ContextFlag, FunctionAttribute, Limit, Scheduling } = constants
      // What is left is an old spelling of CU_CTX_SCHED_BLOCKING_SYNC, a mask and two counts.
      expect(leftOut("CUctx_flags", { ContextFlag, Scheduling })).toEqual(["CU_CTX_BLOCKING_SYNC", "CU_CTX_FLAGS_MASK"])
      expect(leftOut("CUlimit", { Limit })).toEqual(["CU_LIMIT_MAX"])
      expect(leftOut("CUfunction_attribute", { FunctionAttribute })).toEqual(["CU_FUNC_ATTRIBUTE_MAX"])
    })

    it("refutes wrong entries, and only those", () => {
      const wrong = [
        ...callClaims({
          cuInit: ["int"],
          cuDeviceGet: ["int*"],
          cuCtxSynchronize: ["handle"],
          cuMemAlloc_v2: ["u64*", "uint"],
          // The unversioned export is the one with 32-bit sizes.
          cuMemAlloc: ["u64*", "u64"],
          cuDeviceTotalMem_v2: ["uint*", "int"],
          cuMemsetD16Async: ["u64", "u8", "u64", "handle"],
          cuModuleGetFunction: ["handle*", "string", "handle"],
          cuStreamQuery: ["host"],
          cuIpcCloseMemHandle: ["ipcHandle"],
          cuCtxGetCurrent: ["handle"],
          cuEventElapsedTime: ["int*", "handle", "handle"]
        }),
        ...structClaims({ CUlaunchConfig: { size: 48, at: { hStream: 28, noSuchField: 0 } } }),
        ...constantClaims({ Limit: { stackSize: 1 }, DeviceAttribute: { warpSize: 11 }, Status: { NO_DEVICE: 101 } })
      ]
      const right = callClaims({ cuCtxSetCurrent: ["handle"] })
      expect(refuted([...right, ...wrong, ...right])).toEqual(wrong.map(({ entry }) => entry))
    })
  }
)

describeWith(
  "NVRTC's tables, against nvrtc.h",
  { cc: findCompiler("c++"), header: findInToolkit("include/nvrtc.h") },
  ({ cc, header }) => {
    it("have every signature right", () => {
      const wrong = callClaims({ nvrtcCompileProgram: ["handle", "int", "string"] })
      expect(refutedClaims(cc, header, [...callClaims(nvrtcSignatures), ...wrong])).toEqual(["nvrtcCompileProgram"])
    })

    it("have the header's statuses", () => {
      const declared = Array.from(readFileSync(header, "utf8").matchAll(/^ *NVRTC_(?:ERROR_)?(\w+) = (\d+)/gm))
      expect(declared.length).toBeGreaterThan(10)
      // A newer header may have more.
      const known = declared.slice(0, Object.keys(NvrtcStatus).length)
      expect(NvrtcStatus).toMatchObject(Object.fromEntries(known.map(([, name, code]) => [name, Number(code)])))
    })
  }
)
