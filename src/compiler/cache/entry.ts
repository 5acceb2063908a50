/** A cache's keys, and its entries as bytes. */
import { createHash } from "node:crypto"
import type { Job, Output } from "../../native/nvrtc/protocol.js"
import { asBuffer, runInTurns, sliceBytes, type Steps } from "../image/steps.js"

/** Changes with the layout below, so that versions of this package can share a folder. */
const FORMAT = "effect-cuda 1"
const DIGEST_BYTES = 32
const BODY = DIGEST_BYTES + 4

function* digest(parts: ReadonlyArray<string | Uint8Array>): Steps<Buffer> {
  const hash = createHash("sha256")
  const stride = 4 * sliceBytes
  for (const part of parts) {
    hash.update(`${part.length}:`)
    for (let start = 0; start < part.length; start += stride) {
      // As UTF-16, a slice that ends inside a surrogate pair loses nothing.
      if (typeof part === "string") hash.update(part.slice(start, start + stride), "utf16le")
      else hash.update(part.subarray(start, start + stride))
      yield
    }
  }
  return hash.digest()
}

/** `stamps` stand for the compiler and for the toolkit's headers. */
export const keyOf = async ({ headers, source, ...rest }: Job, stamps: ReadonlyArray<string>): Promise<string> =>
  (await runInTurns(digest([FORMAT, JSON.stringify([rest, stamps]), source, ...headers.flat()]))).toString("hex")

/** A checksum of the key and all that follows, the length of the JSON, the JSON, then the image. */
export const encodeEntry = async (key: string, { bytes, ...facts }: Output): Promise<Uint8Array> => {
  const json = Buffer.from(JSON.stringify(facts))
  const entry = Buffer.concat([Buffer.alloc(BODY), json, bytes])
  entry.writeUInt32LE(json.length, DIGEST_BYTES)
  entry.set(await runInTurns(digest([key, entry.subarray(DIGEST_BYTES)])))
  return entry
}

/** Gives `undefined` for anything but what `encodeEntry` made for this key. */
export const decodeEntry = async (key: string, bytes: Uint8Array): Promise<Output | undefined> => {
  const entry = asBuffer(bytes)
  const sum = await runInTurns(digest([key, entry.subarray(DIGEST_BYTES)]))
  if (!sum.equals(entry.subarray(0, DIGEST_BYTES))) return undefined
  const image = BODY + entry.readUInt32LE(DIGEST_BYTES)
  return { ...(JSON.parse(entry.toString("utf8", BODY, image)) as Omit<Output, "bytes">), bytes: entry.subarray(image) }
}
