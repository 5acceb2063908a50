/** Reads the files that users name, through the `FileSystem` service. */
import * as Effect from "effect/Effect"
import { localPath } from "../../compiler/localPath.js"
import type { InvalidArgument } from "../../errors/CudaError.js"
import { mustBe } from "../../errors/validate.js"
import { mayRead } from "../../native/ffi/permissions.js"
import { catchAll, type FileError, fileErrorReason, fileSystemKey, makeTag } from "./adapter/index.js"
import type { FileSystem } from "./adapter/types.js"
import { failure } from "./bridge.js"

/**
 * The service's own tag, by its key. Under Effect 3 its package may not be installed, and importing it would load
 * Schema, and so slow the start of every program, files or no files.
 */
export const FileSystemTag = makeTag<FileSystem>(fileSystemKey)

export const pathOf = (file: string | URL): Effect.Effect<string, InvalidArgument> => {
  const path = localPath(file)
  return path === undefined ? failure(mustBe("file", "a path or a file: URL", file)) : Effect.succeed(path)
}

const explain = (error: FileError): string => {
  const reason = fileErrorReason(error)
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
    // A `FileSystem` need not be the disk, so the permission is only asked about once reading has failed.
    const whyNot = (error: FileError) =>
      mayRead(path) ? explain(error) : "cannot be read under Node's permission model. Grant it with --allow-fs-read."
    const orRefuse = <A>(step: Effect.Effect<A, FileError>) => catchAll(step, (error) => fail(whyNot(error)))
    const { size, type } = yield* orRefuse(fs.stat(path))
    if (type !== "File") return yield* fail(`is not a regular file (it is of type ${type}). Give the path of a file.`)
    if (size > maxBytes) {
      return yield* fail(
        `is ${size} bytes, past the limit of ${maxBytes / 2 ** 20} MiB. Check that it is the right file.`
      )
    }
    return yield* orRefuse(fs.readFile(path))
  })
