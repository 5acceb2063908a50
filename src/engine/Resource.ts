/** What every owned thing has in common: a released state, the work that uses it, and a release that waits for that work. */
import { released } from "../errors/released.js"
import type { Core } from "./context/Core.js"
import { PublicObject } from "./PublicObject.js"
import { Job, type JobSet } from "./scheduling/Job.js"
import type { Task } from "./scheduling/task.js"
import { Usage } from "./stream/Usage.js"
import { totals } from "./totals.js"

export type ResourceKind =
  | "module"
  | "library"
  | "device buffer"
  | "pinned buffer"
  | "CUDA array"
  | "texture"
  | "surface"
  | "partition"
  | "stream"
  | "event"
  | "graph"
  | "peer access"
  | "cuBLAS handle"
  | "communicator"

/** Something that releases its resources before it goes. */
export interface Owner {
  readonly children: Set<Resource>
  /** Releases and acquisitions that are still under way. */
  readonly jobs: JobSet
}

/** Why a resource can no longer be used, as `ResourceReleased` words it. */
export type Ending =
  | "its scope closed"
  | "its context was closed"
  | "its context was reset or destroyed"
  | "its partition was released"
  | "its communicator was closed"

/** What a scope needs in order to release something. */
export type Releasable = Pick<Resource, "kind" | "ended" | "releasesInBackground" | "release">

export abstract class Resource extends PublicObject {
  ended: Ending | undefined = undefined
  readonly usage = new Usage()
  /** Its size, if it is one block of memory. */
  readonly byteLength: number | undefined = undefined
  /** Whether its context made it for its own use, so that no scope of the program releases it. */
  isKeptByContext = false
  private disposed = false

  constructor(
    readonly kind: ResourceKind,
    private readonly owner: Owner | undefined
  ) {
    super()
    owner?.children.add(this)
    totals.liveResources.add(1)
  }

  /** `role` says in the error which one this is, such as "the argument `end`". */
  assertLive(role?: string): void {
    if (this.ended !== undefined) throw released(this.kind, this.ended, role && `It is ${role}.`)
  }

  /** The first half of `release`, for an owner that ends all its resources at once and frees them bit by bit. */
  endUse(ending: Ending): void {
    if (this.ended !== undefined) return
    this.ended = ending
    this.owner?.children.delete(this)
    totals.liveResources.add(-1)
  }

  /** Ends use at once, and frees when the GPU is done. Returns the job that does so, unless nothing is left to do. */
  release(ending: Ending = "its scope closed"): Job<void> | undefined {
    if (this.disposed) return undefined
    this.disposed = true
    this.endUse(ending)
    const task = this.usage.isPinned ? this.disposeWhenUnpinned() : this.dispose()
    if (task === undefined) return undefined
    const job = new Job(task)
    return this.owner === undefined ? job : this.owner.jobs.add(job)
  }

  /** Whether a scope that closes now goes on without waiting for the release. It may ask the driver. */
  abstract releasesInBackground(): boolean

  /** Frees at once and returns nothing, or returns the task that will. */
  protected abstract dispose(): Task<void> | undefined

  /** Waits until no queued work uses the resource. It fails if that cannot be proved. */
  *untilUnused(): Task<void> {
    for (const [stream, sequence] of this.usage.pending()) yield* stream.waits.drain(sequence)
  }

  private *disposeWhenUnpinned(): Task<void> {
    yield* this.usage.untilUnpinned()
    const task = this.dispose()
    if (task !== undefined) yield* task
  }

  toJSON(): unknown {
    return { _id: this.kind, released: this.ended !== undefined }
  }
}

/** A resource that lives in a context, and dies with it. */
export abstract class ContextResource extends Resource {
  constructor(
    kind: ResourceKind,
    readonly core: Core,
    owner: Owner | undefined
  ) {
    super(kind, owner)
  }

  /** A scope waits for a release that will be quick, but never for the GPU. */
  releasesInBackground(): boolean {
    return this.core.session.isBusy()
  }

  /** Waits until the driver may be called, then checks the context and the resource. */
  ready(): Task<void> {
    return this.core.health.readyFor(this)
  }

  protected dispose(): Task<void> | undefined {
    return this.freeWhenUnused()
  }

  /** Gives the resource back to the driver. No work uses it, the context exists, and the driver may be called. */
  protected abstract free(): Task<void> | void

  protected *freeWhenUnused(): Task<void> {
    yield* this.untilUnused()
    // After a reset the handle may belong to a newer resource.
    if (!(yield* this.core.health.stillExists())) return
    const task = this.free()
    if (task !== undefined) yield* task
  }
}
