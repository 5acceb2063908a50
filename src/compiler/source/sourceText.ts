import { isLfsPointer, lfsCure } from "../image/foreign.js"
import { byteOrderMark } from "../image/prepare.js"
import { asBuffer } from "../image/steps.js"

/** A source or a header that is not C++ text. The message names the cause and the cure. */
export class SourceError extends Error {
  constructor(
    readonly file: string,
    readonly problem: string,
    readonly line?: number
  ) {
    super(`${file} ${problem}`)
  }
}

export const maxSourceBytes = 64 * 2 ** 20

export const checkSourceSize = (file: string, bytes: number): void => {
  if (bytes <= maxSourceBytes) return
  throw new SourceError(
    file,
    `is ${bytes} bytes, past the limit of 64 MiB. Check that it is the right file, and keep large tables in a DeviceBuffer.`
  )
}

const decode = (bytes: Buffer): string => {
  const encoding = byteOrderMark(bytes)?.encoding ?? "utf8"
  if (encoding !== "utf16be") return bytes.toString(encoding)
  return Buffer.from(bytes.subarray(0, bytes.length & ~1))
    .swap16()
    .toString("utf16le")
}

/**
 * NVRTC would run a `//` comment on past a lone CR. A byte order mark starts a later line where texts were joined, and
 * CR CR LF is what converting CRLF a second time leaves.
 */
const cleanLines = (text: string): string => text.replace(/\r\r?\n|\r/g, "\n").replace(/^\ufeff/gm, "")

/** The text as NVRTC accepts it: no byte order marks, no trailing NUL, and lines that end in LF. */
export const sourceText = (file: string, input: string | Uint8Array): string => {
  checkSourceSize(file, input.length)
  const text = typeof input === "string" ? input : decode(asBuffer(input))
  if (text.startsWith("\x7fELF") || text.startsWith("P\ufffdU\ufffd")) {
    throw new SourceError(file, "is compiled code, not CUDA C++. Load it with CudaModule.load or CudaModule.fromFile.")
  }
  const nul = text.indexOf("\0")
  const clean = cleanLines(nul < 0 ? text : text.slice(0, nul))
  if (nul >= 0 && text.slice(nul).replaceAll("\0", "") !== "") {
    const line = clean.split("\n").length
    const problem = `has a NUL on line ${line}, where the compiler would stop reading. Remove it, or if the file is UTF-16, UTF-32 or compressed, save it as plain UTF-8.`
    throw new SourceError(file, problem, line)
  }
  if (isLfsPointer(clean)) throw new SourceError(file, `is ${lfsCure}`)
  return clean
}
