/** Reads the options that the compilers' Layers have in common. `layer` is the module's name, for warnings. */
import * as Effect from "effect/Effect"
import { localPath } from "../../../compiler/localPath.js"
import { catchAll } from "../adapter/index.js"
import type { FileSystem } from "../adapter/types.js"
import { configuredLocation } from "../libraryLocation.js"
import { FileSystemTag } from "../readFile.js"
import { defaultDirectory, type DiskCache, makeDiskCache, noDiskCache } from "./diskCache.js"

const DEFAULT_MAX_BYTES = 256 * 2 ** 20

/** An option's path if it is given, or else the variable's. It is empty if there is neither. */
export const pathSetting = (layer: string, option: string, given: unknown, variable: string): Effect.Effect<string> =>
  Effect.gen(function* () {
    const path = localPath(given)
    if (path !== undefined) return path
    if (given !== undefined && given !== "") {
      yield* Effect.logWarning(`${layer}: ${option} must be a path or a file: URL. Using the default instead of`, given)
    }
    return yield* configuredLocation(variable)
  })

interface CacheOptions {
  readonly directory?: unknown
  readonly maxBytes?: unknown
}

export const openDiskCache = (layer: string, options?: CacheOptions): Effect.Effect<DiskCache, never, FileSystem> => {
  const open = Effect.gen(function* () {
    const maxBytes = options?.maxBytes ?? DEFAULT_MAX_BYTES
    const valid = typeof maxBytes === "number" && maxBytes >= 0
    if (!valid) yield* Effect.logWarning(`${layer}: maxBytes must be 0 or more. Using the default instead of`, maxBytes)
    const named = yield* pathSetting(layer, "directory", options?.directory, "EFFECT_CUDA_CACHE")
    const directory = named || (yield* Effect.try(defaultDirectory))
    return makeDiskCache(layer, yield* FileSystemTag, directory, valid ? maxBytes : DEFAULT_MAX_BYTES)
  })
  const warning = `${layer}: this user has no cache folder. Set EFFECT_CUDA_CACHE to one.`
  return catchAll(open, () => Effect.as(Effect.logWarning(warning), noDiskCache))
}
