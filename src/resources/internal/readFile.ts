import type { PlatformError } from "@effect/platform/Error"
import type { FileSystem } from "@effect/platform/FileSystem"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import { fileURLToPath } from "node:url"
import { invalidArgument } from "../../errors/classify.js"
import type { InvalidArgument } from "../../errors/CudaError.js"
import { mustBe } from "../../errors/validate.js"

/**
 * The platform package's own tag, by its key. Importing the module would load Schema, and so slow the start of every
 * program that imports this package, files or no files.
 */
export const FileSystemTag = Context.GenericTag<FileSystem>("@effect/platform/FileSystem")

/** A path, or that of a `file:` URL such as `new URL("kernel.cu", import.meta.url)`. `undefined` for anything else. */
export const localPath = (file: unknown): string | undefined => {
  try {
    const path = typeof file === "string" && !file.startsWith("file://") ? file : fileURLToPath(file as string | URL)
    return path === "" || /[\0\r\n]/.test(path) ? undefined : path
  } catch {
    return undefined
  }
}

export const pathOf = (file: string | URL): Effect.Effect<string, InvalidArgument> => {
  const path = localPath(file)
  if (path !== undefined) return Effect.succeed(path)
  return Effect.fail(invalidArgument(mustBe("file", "a path or a file: URL", file)))
}

const explain = (error: PlatformError): string => {
  const reason = error._tag === "SystemError" ? error.reason : undefined
  if (reason === "NotFound") return "does not exist. Check the path; a relative one starts at the working directory."
  if (reason === "PermissionDenied") return "is not readable by this user. Check its permissions."
  return `could not be read (${error.message}). Check the path.`
}

/** Reads a regular file of at most `maxBytes`, which is checked first. `refuse` makes the error from a message. */
export const readFile = <E>(
  path: string,
  maxBytes: number,
  refuse: (message: string) => E
): Effect.Effect<Uint8Array, E, FileSystem> =>
  Effect.gen(function* () {
    const fs = yield* FileSystemTag
    const fail = (problem: string) => Effect.fail(refuse(`${path} ${problem}`))
    const orRefuse = <A>(step: Effect.Effect<A, PlatformError>) =>
      Effect.catchAll(step, (error) => fail(explain(error)))
    const { size, type } = yield* orRefuse(fs.stat(path))
    if (type !== "File") return yield* fail(`is not a regular file (it is of type ${type}). Give the path of a file.`)
    if (size > maxBytes) {
      return yield* fail(
        `is ${size} bytes, past the limit of ${maxBytes / 2 ** 20} MiB. Check that it is the right file.`
      )
    }
    return yield* orRefuse(fs.readFile(path))
  })
