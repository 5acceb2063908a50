/** One rank of a communicator, which is what users get as a `Communicator`: how it joins the others, fails and closes. */
import { performance } from "node:perf_hooks"
import { released } from "../../errors/released.js"
import { instance } from "../../errors/validate.js"
import { NcclStatus } from "../../native/nccl/signatures.js"
import type { ContextImpl } from "../context/Context.js"
import type { Core } from "../context/Core.js"
import { cleanUp } from "../failedReleases.js"
import { Resource } from "../Resource.js"
import { Job } from "../scheduling/Job.js"
import type { Task } from "../scheduling/task.js"
import { Claims } from "../stream/Claims.js"
import { StreamImpl } from "../stream/Stream.js"
import { callFailed, rankFailed, rankLeft, stuckClosing } from "./failures.js"
import { GraphLeases } from "./GraphLease.js"
import type { Party } from "./Party.js"
import { Team } from "./Team.js"
import { type Watch, Watchdog } from "./Watchdog.js"

const CAPTURE_GRACE_MS = 1000

export interface Membership {
  /** The only place to look for NCCL, or empty. */
  readonly location: string
  readonly id: Uint8Array
  readonly rank: number
  readonly size: number
  readonly timeoutMs: number
}

export class Rank extends Resource {
  readonly _tag = "Communicator"
  readonly rank: number
  readonly size: number
  /** That of the device's primary context. NCCL always works there, and can reach the device's other contexts' memory. */
  readonly core: Core
  readonly team: Team
  /** A rank makes one batch of calls at a time. */
  readonly turn = new Claims()
  readonly watchdog: Watchdog
  readonly graphs = new GraphLeases()
  /** The calls that wait for other ranks of this thread. */
  waiting: Party | undefined = undefined
  /** The `ncclComm_t`. It is 0 until NCCL has given it, and from when it is handed back. */
  raw = 0
  /** Whether NCCL's thread is adding this rank's calls to a capture. */
  isCapturing = false
  /** Why calls that it had made never finished, if any did not. */
  callsLostTo: Error | undefined = undefined
  private leavingCapture: Job<void> | undefined = undefined
  private ownStream: StreamImpl | undefined = undefined
  private readonly starting: Job<void>
  /** Undefined once every rank has joined. */
  private joining: Watch | undefined

  /** Starts to join the other ranks. `primary` is a hold on the primary context of the device of `context`. */
  static start(context: ContextImpl, primary: ContextImpl, membership: Membership): Rank {
    const { id, location, rank, size } = membership
    context.assertLive()
    primary.assertLive()
    const team = Team.for(primary.device.backend, primary.session, location, id, size)
    team.assertHasRoomFor(rank, context.device.ordinal)
    return new Rank(context, primary, team, membership)
  }

  constructor(
    readonly context: ContextImpl,
    primary: ContextImpl,
    team: Team,
    { id, rank, size, timeoutMs }: Membership
  ) {
    super("communicator", primary)
    this.rank = rank
    this.size = size
    this.core = primary.core
    this.team = team
    this.watchdog = new Watchdog(this, timeoutMs)
    team.add(this)
    this.starting = new Job(this.startJoining(id))
    this.starting.onEnd(() => {
      if (this.starting.state === "failed") team.abort(this.starting.error as Error)
    })
  }

  get visibleRanks(): Iterable<Rank> {
    return this.team.ranks.values()
  }

  /**
   * The stream that NCCL queues this rank's work on. NCCL does that from its own thread, some time after the call, so it
   * cannot be a stream that others queue work on.
   */
  get stream(): StreamImpl {
    return this.ownStream as StreamImpl
  }

  /** Waits until every rank has joined. */
  *untilJoined(): Task<void> {
    yield* this.starting.join()
    yield* untilNcclIsDone([this])
    this.joining?.endUnlessQueued()
    this.joining = undefined
    this.team.stopForming()
    this.assertUsable()
  }

  assertUsable(): void {
    this.assertLive()
    this.context.assertLive()
    this.core.health.assertNotFaulted()
    this.team.assertNotAborted()
  }

  /** Whether NCCL's thread is still at work on the latest call. A failure of NCCL or of the device aborts the team. */
  pollState(): "in progress" | "settled" {
    const { core, rank, raw, team } = this
    if (core.health.isDead) team.abort(rankLeft(rank, "its device has faulted, or was reset"))
    if (team.failure !== undefined || raw === 0) return "settled"
    const state = team.library.stateOf(raw)
    if (state === NcclStatus.InProgress) return "in progress"
    this.abortIfFailed("ncclCommGetAsyncError", state)
    return "settled"
  }

  abortIfFailed(call: string, status: number): void {
    if (status === NcclStatus.Success || status === NcclStatus.InProgress) return
    this.team.abort(rankFailed(this.team.library.loaded, this.rank, call, status))
  }

  /** For a scope that is closing on a failure or an interruption, and so must not wait for the other ranks. */
  abortIfBusy(): void {
    if (this.watchdog.pollIdle()) return
    this.team.abort(rankLeft(this.rank, "its scope was interrupted, or failed, before its calls were done"))
  }

  /** This rank's share of `Team.abort`, up to the call of NCCL. */
  giveUp(failure: Error): void {
    if (!this.watchdog.pollIdle()) this.callsLostTo = failure
    this.watchdog.stop()
    this.ownStream?.spoil(failure)
    if (this.isCapturing) this.leavingCapture = new Job(this.letCaptureFinish())
  }

  /** After an abort, waits until a capture that was under way may be ended. */
  *untilCaptureMayEnd(): Task<void> {
    if (this.leavingCapture !== undefined) yield* this.leavingCapture.settled()
  }

  *abortInNccl(): Task<void> {
    yield* this.starting.settled()
    yield* this.untilCaptureMayEnd()
    yield* this.handBack("ncclCommAbort")
  }

  /** The scope waits, so that nothing is left once it has closed. The watchdog limits the wait. */
  releasesInBackground(): boolean {
    return false
  }

  override toJSON() {
    const { _tag, ended, rank, size, team } = this
    return { _id: _tag, rank, size, aborted: team.failure !== undefined, released: ended !== undefined }
  }

  protected *dispose(): Task<void> {
    const { core, team } = this
    let leaving: Job<void>
    try {
      yield* this.finishCalls()
      if (team.failure === undefined) yield* core.pacer.exclusively(this.destroy())
      yield* team.untilAborted()
    } finally {
      this.watchdog.stop()
      this.stopFailingWaits()
      const closingStream = this.ownStream?.release()
      if (closingStream !== undefined) yield* cleanUp(core.backend, "stream", closingStream.join())
      leaving = new Job(team.leave())
    }
    // After a failure this is not awaited, since NCCL's thread may be stuck.
    yield* leaving.join()
  }

  private *startJoining(id: Uint8Array): Task<void> {
    const { core, rank, size, team } = this
    const library = yield* team.open()
    yield* core.health.ready()
    yield* library.loadKernels(core)
    yield* core.health.ready()
    this.ownStream = yield* StreamImpl.create(core, undefined, 0)
    // NCCL remembers the handle, so the stream must not be reused.
    this.ownStream.handOut()
    team.assertNotAborted()
    const { handle, status } = yield* library.startJoining(core, id, rank, size)
    this.raw = handle
    this.joining = this.watchdog.watch(() => `for all ${size} ranks to join`)
    this.abortIfFailed("ncclCommInitRankConfig", status)
  }

  /**
   * If a capture ended under NCCL's thread, that thread would run the calls for real. But an abort, which stops the thread,
   * waits for the capture's graph. So the thread first gets time to finish. Past that it can only be waiting to connect,
   * and an abort ends that wait before anything is queued.
   */
  private *letCaptureFinish(): Task<void> {
    const { core, raw, team } = this
    const deadline = performance.now() + CAPTURE_GRACE_MS
    const isOver = () => team.library.stateOf(raw) !== NcclStatus.InProgress || performance.now() > deadline
    if (!isOver()) yield core.session.poller.until(isOver)
  }

  /** Buffers keep the mark of an aborted call. Streams lose it, so that a new communicator starts clean. */
  private stopFailingWaits(): void {
    const { core, ownStream } = this
    if (ownStream === undefined) return
    for (const { streams } of core.session.cores)
      for (const { prerequisites } of streams) prerequisites.forget(ownStream)
  }

  /** Refuses the calls that have not started, and waits for those that have, and for the graphs that hold any. */
  private *finishCalls(): Task<void> {
    const { rank, team } = this
    const hasJoined = this.starting.state === "succeeded" && this.joining === undefined
    if (!hasJoined) team.abort(rankLeft(rank, "it gave up before every rank had joined"))
    this.waiting?.fail(released(this.kind, this.ended))
    for (const other of team.ranks.values()) other.waiting?.review()
    yield* this.starting.settled()
    yield* this.turn.claim(true)
    this.turn.release(true)
    this.graphs.revokeAll()
    yield* this.graphs.untilNone()
    if (this.ownStream !== undefined) yield* this.ownStream.waits.drain(this.ownStream.progress.submitted)
    this.pollState()
  }

  /** NCCL sends what it still holds first. That cannot be called off, so past the time limit it is left to go on. */
  private *destroy(): Task<void> {
    const { limitMs } = this.watchdog
    const deadline = performance.now() + limitMs
    const destroying = new Job(this.handBack("ncclCommDestroy"))
    yield this.core.session.poller.until(() => destroying.state !== "running" || performance.now() > deadline)
    if (destroying.state === "running") throw stuckClosing(limitMs)
    yield* destroying.join()
  }

  private *handBack(call: "ncclCommAbort" | "ncclCommDestroy"): Task<void> {
    const { core, raw, team } = this
    this.raw = 0
    // After a reset, the memory that NCCL would free may belong to something else.
    if (raw === 0 || core.health.lost) return
    const status = yield* team.library.offload(core.raw, call, raw)
    // A device that has faulted refuses every release.
    if (status !== NcclStatus.Success && core.health.fault === undefined)
      throw callFailed(team.library.loaded, call, status)
  }
}

/** Waits until NCCL's thread has finished with the latest call of each rank. It fails if any is aborted. */
export function* untilNcclIsDone(ranks: ReadonlyArray<Rank>): Task<void> {
  const isDone = () => {
    const states = ranks.map((rank) => rank.pollState())
    for (const { team } of ranks) team.assertNotAborted()
    return !states.includes("in progress")
  }
  if (!isDone()) yield (ranks[0] as Rank).core.session.poller.until(isDone)
}

export const rankOf = (communicator: unknown): Rank => instance("communicator", Rank, "a Communicator", communicator)
