import { describe, expect, it } from "vitest"
import {
  ImageError,
  type ImageInput,
  inspectImage,
  maxImageBytes,
  prepareImage
} from "../../src/compiler/image/index.js"
import { cubin, fatbin, forms, ptx } from "./fixtures.js"
import { checkMutants } from "./mutate.js"

const textOf = async (input: ImageInput) => Buffer.from((await prepareImage(input)).bytes).toString("latin1")

const refusal = async (input: unknown): Promise<string> => {
  const error: unknown = await prepareImage(input as ImageInput).catch((thrown: unknown) => thrown)
  expect(error).toBeInstanceOf(ImageError)
  return (error as ImageError).message
}

describe("PTX", () => {
  it.each(Object.entries(forms))("is the same image when given as %s", async (_, form) => {
    const image = await prepareImage(form(ptx))
    expect(image.kind).toBe("ptx")
    expect(image.bytes.byteOffset).toBe(0)
    expect(Buffer.from(image.bytes).toString()).toBe(`${ptx}\0`)
    expect(image.kernelNames()).toEqual(["store"])
  })

  it.each(Object.entries(forms))("loses non-ASCII text in comments and strings when given as %s", async (_, form) => {
    const lines = (text: string) => `/*/ ${text}\n" ${text} */\n${ptx}.file 1 "//${text}.cu" // " ${text}\n`
    const long = "// padding\n".repeat(20_000)
    expect(await textOf(form(long + lines("Zoë 🚀")))).toBe(`${long}${lines("Zo? ?")}\0`)
  })

  it("is a private copy", async () => {
    const input = Buffer.from(ptx)
    const prepared = prepareImage(input)
    input.fill(0)
    expect(Buffer.from((await prepared).bytes).toString()).toBe(`${ptx}\0`)
  })

  it("is read by inspectImage up to its first NUL", () => {
    expect(inspectImage(Buffer.from(`${ptx}\0.entry other`))).toEqual({
      kind: "ptx",
      byteLength: ptx.length,
      kernels: [{ name: "store", params: undefined }],
      architectures: [75],
      ptx
    })
  })
})

describe("a wrong input", () => {
  it.each<[string, unknown, RegExp]>([
    ["an empty string", "", /is empty\./],
    ["no bytes", new Uint8Array(), /is empty\./],
    ["only comments", "// nothing\n", /empty apart from/],
    ["an interior NUL", `${ptx}\0${ptx}`, /NUL byte at offset \d+.*CudaModule\.link/],
    ["CUDA C++", 'extern "C" __global__ void k() {}', /CUDA C\+\+ source.*fromSource/],
    ["a Git LFS pointer", "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", /git lfs pull/],
    ["a file name", "build/kernel.ptx", /file name.*fromFile/],
    ["a web page", "<!DOCTYPE html><html>", /web page/],
    ["an archive", Buffer.of(0x1f, 0x8b, 8, 0, 1), /Unpack/],
    ["a cubin read as text", cubin().toString(), /read as text/],
    ["a fatbin read as text", fatbin().toString(), /read as text/],
    ["a host library", cubin({ machine: 62 }), /for a CPU/],
    ["UTF-16 with no mark", Buffer.from(ptx, "utf16le"), /UTF-16 with no byte order mark/],
    ["half a UTF-16 character", Buffer.from(`\ufeff${ptx}`, "utf16le").fill(65, 10).subarray(0, 13), /half a char/],
    ["a no-break space in code", ptx.replace("ret;", "\u00a0ret;"), /Line 15 .*non-ASCII/],
    ["PTX with no version", ptx.replace(".version 8.0", ""), /start with a `.version`/],
    ["other bytes", Buffer.of(1, 2, 3), /bytes 01 02 03/],
    ["a promise", Promise.resolve(ptx), /this is a Promise/],
    ["nothing", undefined, /this is undefined/]
  ])("gets its own message: %s", async (_, input, message) => {
    expect(await refusal(input)).toMatch(message)
  })

  it("is refused past the size limit", async () => {
    expect(await refusal(new ArrayBuffer(maxImageBytes + 1))).toMatch(/limit of 1 GiB/)
  })

  it("is refused if its buffer is transferred before or during the copy", async () => {
    const bytes = new Uint8Array(128 * 2 ** 20)
    bytes.set(cubin())
    const view = new DataView(bytes.buffer)
    const during = refusal(bytes)
    structuredClone(bytes.buffer, { transfer: [bytes.buffer] })
    expect(await during).toMatch(/transferred/)
    expect(await refusal(view)).toMatch(/transferred/)
  })
})

const kernels = [
  {
    name: "store",
    params: [
      { offset: 0, size: 8 },
      { offset: 8, size: 4 }
    ]
  }
]

describe("binary images", () => {
  it.each([7, 8])("give a cubin's kernels and architecture under ELF ABI %i", (abi) => {
    expect(inspectImage(cubin({ abi, architecture: 86 }))).toMatchObject({
      kind: "cubin",
      kernels,
      architectures: [86]
    })
  })

  it.each([false, true])("give a fatbin's kernels and PTX (compressed: %s)", (compress) => {
    expect(inspectImage(fatbin(compress))).toMatchObject({ kind: "fatbin", kernels, architectures: [75, 90], ptx })
  })

  describe.each([
    ["a cubin", cubin()],
    ["a fatbin", fatbin()],
    ["a compressed fatbin", fatbin(true)]
  ])("%s", (_, bytes) => {
    it("ends where it says it does", async () => {
      const padded = Buffer.concat([Buffer.alloc(3), bytes, Buffer.alloc(99, 7)]).subarray(3)
      expect(bytes.equals((await prepareImage(padded)).bytes)).toBe(true)
    })

    it("is refused when cut to any length, though the rest is still in its buffer", async () => {
      for (let length = 4; length < bytes.length; length++) {
        expect(await refusal(bytes.subarray(0, length))).toMatch(/truncated/)
      }
    })

    it("never crashes the checks when mutated", () => checkMutants(bytes, bytes.length, 3000))
  })

  it("refuses a cubin that overruns its place in a fatbin", async () => {
    const bytes = fatbin()
    bytes.writeUInt16LE(5, 16 + 64 + 60)
    expect(await refusal(bytes)).toMatch(/sm_90 cubin in the fatbin is truncated/)
  })
})

it.each(["utf8", "utf16le"] as const)("mutated PTX in %s never crashes the checks", (encoding) =>
  checkMutants(Buffer.from(`\ufeff// é\r\n${ptx}`, encoding), 5, 3000)
)
