/** Loads the library that a descriptor describes. Making one of these loads nothing and starts no thread. */
import { addressOf, bindCalls } from "./bindCalls.js"
import type { Abi, Descriptor } from "./Descriptor.js"
import { bindHostHeap, type HostHeap } from "./hostHeap.js"
import { failedSearch, LibraryLoadError, ThreadError } from "./LibraryLoadError.js"
import { LibraryThread } from "./LibraryThread.js"
import { exportsSymbol, messageOf, openSharedLibrary, type SharedLibrary, useKoffiAddon } from "./sharedLibrary.js"
import type { Api, Arguments, OnlyStatuses, Results, Signatures } from "./signature.js"
import { type AtThreadEnd, bindAtThreadEnd } from "./threadEnd.js"
import { warmUpMessagePorts } from "./threads.js"
import { afterTimers } from "./turn.js"

/** A library that this thread can call. Loading the same file again on the same thread gives the same object. */
export interface LoadedLibrary<
  Calls extends Signatures,
  Slow extends string = never,
  Others extends Results = OnlyStatuses
> {
  readonly path: string
  /** The quick calls. A slow one goes through `offload`. */
  readonly api: Omit<Api<Calls, Others>, Slow>
  /** Whether the installed version exports the call. */
  has(name: keyof Calls & string): boolean
  /** The address of the buffer's first byte. It does not keep the buffer alive. */
  addressOf(buffer: ArrayBufferLike): number
  readonly heap: HostHeap
  readonly atThreadEnd: AtThreadEnd<keyof Calls & string>
}

/** This thread's libraries, by interface and then by real path. */
const loaded = new Map<object, Map<string, unknown>>()

const bind = <Calls extends Signatures, Others extends Results>(
  shared: SharedLibrary,
  abi: Abi<Calls, string, Others>
): LoadedLibrary<Calls, never, Others> => {
  const exported = new Map<string, boolean>()
  return {
    path: shared.path,
    api: bindCalls(shared, abi),
    has(name) {
      if (!exported.has(name)) exported.set(name, exportsSymbol(shared.handle, name))
      return exported.get(name) === true
    },
    addressOf: (buffer) => addressOf(shared.koffi, buffer),
    heap: bindHostHeap(shared.koffi),
    atThreadEnd: bindAtThreadEnd(shared)
  }
}

const bindOnce = <Calls extends Signatures, Others extends Results>(
  shared: SharedLibrary,
  abi: Abi<Calls, string, Others>
): LoadedLibrary<Calls, never, Others> => {
  const byPath = loaded.get(abi) ?? new Map<string, unknown>()
  loaded.set(abi, byPath)
  if (!byPath.has(shared.path)) byPath.set(shared.path, bind(shared, abi))
  return byPath.get(shared.path) as LoadedLibrary<Calls, never, Others>
}

export class NativeLibrary<
  Calls extends Signatures,
  Slow extends string,
  Search,
  Others extends Results = OnlyStatuses
> {
  readonly thread: LibraryThread
  private loading: Promise<LoadedLibrary<Calls, Slow, Others>> | undefined

  /** `scriptData` joins the `workerData` of the library's thread. */
  constructor(
    private readonly descriptor: Descriptor<Calls, Slow, Search, Others>,
    private readonly search: Search,
    scriptData?: object
  ) {
    this.thread = new LibraryThread(descriptor.thread, descriptor.abi, scriptData)
  }

  /** Never blocks the event loop. Success is remembered; a failure, a `LibraryLoadError`, is not. */
  load(): Promise<LoadedLibrary<Calls, Slow, Others>> {
    this.loading ??= this.open().catch((error: unknown) => {
      this.loading = undefined
      throw error
    })
    return this.loading
  }

  /** Makes one call on the library's thread with a CUDA context current there, or none for 0. Calls run in order. */
  async offload<N extends keyof Calls & string>(context: number, name: N, args: Arguments<Calls[N]>): Promise<number> {
    await this.load()
    return this.thread.call(context, name, args)
  }

  /** Stops the thread once its pending calls are done. A later `offload` starts it again. */
  async close(): Promise<void> {
    // A load that has not reached the thread yet would start it after it was stopped.
    await Promise.allSettled([this.loading])
    await this.thread.close()
  }

  /** Each step runs for the first time and takes a millisecond or so, so timers get a turn between any two. */
  private async open(): Promise<LoadedLibrary<Calls, Slow, Others>> {
    const { abi } = this.descriptor
    const candidates = await this.descriptor.candidates(this.search)
    await afterTimers()
    warmUpMessagePorts()
    await afterTimers()
    // The thread does the search and the slow first mapping. Opening the same name here only finds it loaded.
    const { addon, candidate } = await this.thread.open(candidates).catch((error: unknown) => {
      if (error instanceof LibraryLoadError) throw error
      throw new ThreadError(messageOf(error))
    })
    if (addon !== undefined) useKoffiAddon(addon)
    const { library: shared, tried } = await openSharedLibrary([candidate], abi.landmark)
    if (shared === undefined) throw failedSearch(tried)
    await afterTimers()
    const library = bindOnce(shared, abi)
    await afterTimers()
    return library
  }
}
