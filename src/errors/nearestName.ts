/** Guesses which option a caller meant. */
import { closestMatch } from "leven"

/** Words that other libraries use for an option, and that no spelling check would lead to it. All are in lower case. */
const synonyms: Readonly<Record<string, ReadonlyArray<string>>> = {
  device: ["ordinal", "gpu", "index", "id"],
  library: ["path", "file", "driver", "nvrtc", "libcuda"],
  directory: ["path", "folder", "dir", "cache", "cachedir"],
  maxBytes: ["size", "maxsize", "limit"],
  copyThreads: ["threads", "workers"],
  grid: ["blocks", "numblocks"],
  block: ["threads", "threadsperblock"],
  maxBlock: ["block", "threads", "maxthreads", "blocksizelimit"],
  sharedBytes: ["shared", "sharedmemory", "sharedmem", "smem", "shmem", "shmemsize"],
  from: ["src", "source", "input"],
  to: ["dst", "dest", "destination", "target", "output"],
  fromPitch: ["srcpitch", "spitch", "sourcepitch"],
  toPitch: ["dstpitch", "dpitch", "destpitch"],
  width: ["columns", "cols"],
  height: ["rows"],
  reads: ["inputs", "input"],
  writes: ["outputs", "output"],
  depth: ["concurrency", "slots", "streams"],
  contexts: ["devices", "gpus"],
  compute: ["run", "kernel"],
  run: ["compute"],
  optimizationLevel: ["opt", "optlevel"],
  maxRegisters: ["maxrregcount"],
  scheduling: ["blockingsync", "spin", "yield"]
}

/** The one of `names` that `given` most likely stands for: by meaning where that is known, and otherwise by spelling. */
export const nearestName = (given: string, names: ReadonlyArray<string>): string | undefined => {
  const word = given.toLowerCase().replace(/[_-]/g, "")
  const synonym = names.find((name) => synonyms[name]?.includes(word))
  if (synonym !== undefined) return synonym
  const lowered = names.map((name) => name.toLowerCase())
  const closest = closestMatch(word, lowered)
  return names.find((name) => name.toLowerCase() === closest)
}
