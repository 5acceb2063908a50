import { realpath } from "node:fs/promises"
import type { Installation } from "../ffi/Descriptor.js"
import { LibraryLoadError } from "../ffi/LibraryLoadError.js"
import { assertGranted, FOR_PROCESS } from "../ffi/permissions.js"
import { nvrtc } from "./descriptor.js"
import { stampOf, statOf } from "./files.js"
import { libraryFiles, type Search } from "./locate.js"
import { ProcessPool } from "./ProcessPool.js"
import type { Ended, Job, Opened, Outcome } from "./protocol.js"
import { toolkitFolders } from "./toolkitHeaders.js"

/** An NVRTC library as a file, which is all that the cache needs to know of it. */
export interface Identity {
  readonly path: string
  /** Tells builds apart. NVRTC reports no patch version, and asking it would mean loading it. */
  readonly stamp: string
  readonly headerFolders: () => Promise<ReadonlyArray<string>>
}

const installationOf = (reply: Opened | Ended): Installation => {
  if (reply.type === "opened") return reply.installation
  throw new LibraryLoadError(
    reply.type === "missing" ? reply.tried : [{ path: "a compiler process", reason: reply.reason }]
  )
}

/** One NVRTC installation and its processes. A success is remembered; a failure, a `LibraryLoadError`, is not. */
export class Toolchain {
  private readonly pool = new ProcessPool()
  private identity: Promise<Identity> | undefined
  private installation: Installation | undefined

  constructor(private readonly search: Search) {}

  /** The library that will be used, as far as can be told without loading it. `open` may change the answer. */
  async identify(signal: AbortSignal): Promise<Identity> {
    if (this.identity !== undefined) return this.identity
    const { value: file } = await libraryFiles(this.search).next()
    const path = typeof file === "string" ? await realpath(file).catch(() => file) : (await this.open(signal)).path
    return (this.identity ??= this.describe(path))
  }

  async open(signal: AbortSignal): Promise<Installation> {
    if (this.installation !== undefined) return this.installation
    assertGranted(FOR_PROCESS)
    const candidates = await nvrtc.candidates(this.search)
    const found = installationOf(await this.pool.use(candidates, signal, ({ opened }) => opened))
    if ((await this.identity)?.path !== found.path) this.identity = this.describe(found.path)
    return (this.installation = found)
  }

  async compile(job: Job, signal: AbortSignal): Promise<Outcome | Ended> {
    const { path } = await this.open(signal)
    return this.pool.use([path], signal, async (process) => {
      installationOf(await process.opened)
      return process.compile(job)
    })
  }

  close(): Promise<void> {
    return this.pool.close()
  }

  private async describe(path: string): Promise<Identity> {
    let folders: Promise<ReadonlyArray<string>> | undefined
    const headerFolders = () => (folders ??= toolkitFolders(this.search, path))
    return { path, stamp: stampOf(path, await statOf(path)), headerFolders }
  }
}
