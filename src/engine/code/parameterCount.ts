/**
 * How many parameters a kernel has, read from its image. The driver tells only by refusing the index past the last,
 * and compute-sanitizer reports that refusal as an error. Where there is any doubt this gives nothing.
 */
import { type Image, type ImageInfo, inspectImage, unlessRefused } from "../../compiler/image/index.js"

/** Reading a larger image would hold up the event loop. */
const MAX_BYTES = 512 * 1024

const inPtx = (text: string, symbol: string): Array<number | undefined> =>
  Array.from(text.matchAll(/\.entry\s+([\w$%]+)\s*(\([^()]*\))?/g))
    .filter(([, name]) => name === symbol)
    .map(([, , list]) => (list === undefined || list.includes("/") ? undefined : list.split(".param").length - 1))

const inspected = new WeakMap<Image, ImageInfo | undefined>()

const inspect = (image: Image): ImageInfo | undefined => {
  if (image.bytes.length > MAX_BYTES) return undefined
  if (!inspected.has(image))
    inspected.set(
      image,
      unlessRefused(() => inspectImage(image.bytes))
    )
  return inspected.get(image)
}

const inImage = (image: Image, symbol: string): Array<number | undefined> => {
  const info = inspect(image)
  if (info === undefined) return [undefined]
  const compiled = info.kernels.flatMap(({ name, params }) => (name === symbol ? (params?.length ?? []) : []))
  return [...compiled, ...(info.ptx === undefined ? [] : inPtx(info.ptx, symbol))]
}

export const parameterCount = (images: ReadonlyArray<Image>, symbol: string): number | undefined => {
  const counts = new Set(images.flatMap((image) => inImage(image, symbol)))
  return counts.size === 1 ? Array.from(counts)[0] : undefined
}
