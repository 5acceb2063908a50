/** The backend over libcuda. Making one loads nothing and starts no thread. */
import { availableParallelism } from "node:os"
import { type Backend, type Library, LibraryLoadError } from "./Backend.js"
import { type DriverApi, signatures } from "./cuda/signatures.js"
import { bindCalls } from "./ffi/bindCalls.js"
import { driverCandidates } from "./cuda/candidates.js"
import { CopyThreads, defaultCopyThreads, isCopyThreadCount } from "./ffi/copy/CopyThreads.js"
import { DriverThread } from "./ffi/LibraryThread.js"
import { exportsSymbol, messageOf, openSharedLibrary, type SharedLibrary, useKoffiAddon } from "./ffi/sharedLibrary.js"
import { rehearseStart } from "./ffi/threads.js"
import { afterTimers } from "./ffi/turn.js"

export interface NativeOptions {
  /** The only file to try. Empty means unset. */
  readonly library?: string | undefined
  /** How many threads help with large copies. Anything but a count in range means the default. */
  readonly copyThreads?: number | undefined
}

/** This thread's libraries, by real path. */
const libraries = new Map<string, Library>()

const makeLibrary = (shared: SharedLibrary): Library => {
  const exported = new Map<string, boolean>()
  const { address } = shared.koffi
  return {
    path: shared.path,
    api: bindCalls(shared, signatures) as unknown as DriverApi,
    has(name) {
      if (!exported.has(name)) exported.set(name, exportsSymbol(shared.handle, name))
      return exported.get(name) === true
    },
    // koffi takes a SharedArrayBuffer only through a view, and an empty view suits a buffer of any size.
    addressOf: (buffer) => (buffer.byteLength === 0 ? 0 : Number(address(new DataView(buffer, 0, 0)))),
    explain: () => undefined
  }
}

/** Each step runs for the first time and takes a millisecond or so, so timers get a turn between any two. */
const loadLibrary = async (thread: DriverThread): Promise<Library> => {
  await afterTimers()
  rehearseStart()
  await afterTimers()
  thread.prepare()
  await afterTimers()
  // The driver thread does the search and the slow first mapping. Opening the same name here only finds it loaded.
  const { addon, candidate } = await thread.open().catch((error: unknown) => {
    throw error instanceof LibraryLoadError
      ? error
      : new LibraryLoadError([{ path: "the driver thread", reason: messageOf(error) }])
  })
  if (addon !== undefined) useKoffiAddon(addon)
  const { library: shared, tried } = await openSharedLibrary([candidate], "cuInit")
  if (shared === undefined) throw new LibraryLoadError(tried)
  await afterTimers()
  const library = libraries.get(shared.path) ?? makeLibrary(shared)
  libraries.set(shared.path, library)
  await afterTimers()
  return library
}

export const makeNativeBackend = ({ copyThreads, library }: NativeOptions = {}): Backend => {
  const candidates = library ? [library] : driverCandidates(process)
  const thread = new DriverThread(candidates)
  const count = isCopyThreadCount(copyThreads) ? copyThreads : defaultCopyThreads(availableParallelism())
  const copier = count === 0 ? undefined : new CopyThreads(count, thread)
  let loading: Promise<Library> | undefined
  return {
    runsCubins: true,
    copier,
    load() {
      if (candidates.length === 0) {
        const reason = `CUDA has no driver for ${process.platform} on ${process.arch}`
        return Promise.reject(new LibraryLoadError([{ path: "libcuda", reason }]))
      }
      return (loading ??= loadLibrary(thread).catch((error: unknown) => {
        loading = undefined
        throw error
      }))
    },
    offload: (context, name, ...args) => thread.call(context, name, args),
    async close() {
      // A load that has not reached the thread yet would start it after it was stopped.
      await Promise.allSettled([loading])
      await Promise.all([copier?.close(), thread.close()])
    }
  }
}
