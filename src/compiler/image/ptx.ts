/** Recognising PTX, and making it acceptable to the driver. */
import { isAscii } from "node:buffer"
import { explainForeign } from "./foreign.js"
import { search, sliceBytes, type Steps } from "./steps.js"
import { ImageError } from "./types.js"

const newline = 0x0a
const carriageReturn = 0x0d
const quote = 0x22
const star = 0x2a
const slash = 0x2f
const questionMark = 0x3f

/** LF, unless the start of the text has CR alone. */
const lineEndOf = (text: Buffer): number => {
  const head = text.subarray(0, 4096)
  return head.subarray(0, -1).includes(carriageReturn) && !head.includes(newline) ? carriageReturn : newline
}

/** The offset of the first byte that is neither white space nor in a comment. */
function* skipPreamble(text: Buffer, from: number): Steps<number> {
  const lineEnd = String.fromCharCode(lineEndOf(text))
  let at = from
  for (let steps = 1; at < text.length; steps++) {
    const byte = text[at]!
    if (byte === 0x20 || (byte >= 0x09 && byte <= carriageReturn)) at++
    else if (byte === slash && (text[at + 1] === slash || text[at + 1] === star)) {
      const close = text[at + 1] === slash ? lineEnd : "*/"
      const end = text.indexOf(close, at + 2, "latin1")
      at = end < 0 ? text.length : end + close.length
    } else break
    if (steps % 1024 === 0) yield
  }
  return at
}

export interface PtxHeader {
  /** Such as "8.5". */
  readonly version: string | undefined
  /** Such as "sm_90a". */
  readonly target: string | undefined
  readonly architecture: number | undefined
}

/** Reads the `.version` and `.target` that PTX starts with. Anything else is refused as what it seems to be. */
export function* readPtxHeader(text: Buffer): Steps<PtxHeader> {
  const peek = (at: number, pattern: RegExp) => pattern.exec(text.toString("latin1", at, at + 128))
  const start = yield* skipPreamble(text, 0)
  const version = peek(start, /^\.version\b\s*(\d+\.\d+)?/)
  if (version === null) throw new ImageError(explainForeign(text, start))
  const target = peek(yield* skipPreamble(text, start + version[0].length), /^\.target\b[\w\s,]*?\b(sm_(\d+)[a-z]?)/)
  return { version: version[1], target: target?.[1], architecture: target ? Number(target[2]) : undefined }
}

export const ptxKernelNames = (text: string): Array<string> => {
  const names = new Set<string>()
  // Comments and strings are matched so that they are passed over.
  for (const [, name] of text.matchAll(/\/\/.*|\/\*[^]*?(?:\*\/|$)|"[^"\n]*"?|\.entry\s+([\w$%]+)/g)) {
    if (name !== undefined) names.add(name)
  }
  return [...names]
}

/** Checks and cleans `text` in place, and gives its new length. */
export function* cleanPtx(whole: Buffer): Steps<number> {
  const nul = yield* search(whole, (slice) => slice.indexOf(0))
  const text = nul < 0 ? whole : whole.subarray(0, nul)
  const zeros = Buffer.alloc(nul < 0 ? 0 : Math.min(whole.length - nul, 16 * sliceBytes))
  const afterNul = yield* search(whole.subarray(text.length), (slice) =>
    slice.equals(zeros.subarray(0, slice.length)) ? -1 : 0
  )
  yield* readPtxHeader(afterNul < 0 ? text : whole)
  if (afterNul >= 0) {
    throw new ImageError(
      `The PTX has a NUL byte at offset ${nul} with more text after it, which the driver would ignore. Remove the NUL; to combine several PTX files, use CudaModule.link.`
    )
  }
  const dirty = yield* search(text, (slice) => (isAscii(slice) && !slice.includes(carriageReturn) ? -1 : 0))
  return dirty < 0 ? text.length : yield* scrub(text)
}

/** Turns line ends into LF, and each run of non-ASCII bytes in a comment or a string into a question mark. */
function* scrub(text: Buffer): Steps<number> {
  let state = "code" as "code" | "line" | "block" | "string"
  const lineEnd = lineEndOf(text)
  let length = 0
  let line = 1
  let previous = 0

  const scrubSlice = (start: number, end: number) => {
    for (let at = start; at < end; at++) {
      if (text[at] === carriageReturn && text[at + 1] === newline) continue
      const byte = text[at] === lineEnd ? newline : text[at]!
      const before = previous
      previous = byte
      if (byte > 0x7f) {
        if (state === "code") throw strayCharacter(line)
        if (before <= 0x7f) text[length++] = questionMark
        continue
      }
      text[length++] = byte
      if (byte === newline) {
        line++
        if (state !== "block") state = "code"
      } else if (state === "code") {
        if (byte === quote) state = "string"
        else if (before === slash && (byte === slash || byte === star)) {
          state = byte === slash ? "line" : "block"
          previous = 0
        }
      } else if (state === "block" ? before === star && byte === slash : state === "string" && byte === quote) {
        state = "code"
        previous = 0
      }
    }
  }

  const stride = sliceBytes / 4
  for (let start = 0; start < text.length; start += stride) {
    scrubSlice(start, Math.min(start + stride, text.length))
    yield
  }
  return length
}

const strayCharacter = (line: number) =>
  new ImageError(
    `Line ${line} of the PTX has a non-ASCII character outside a comment. Retype the line: text copied from a page often has no-break spaces or curly quotes.`
  )
