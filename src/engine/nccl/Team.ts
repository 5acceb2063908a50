/** The ranks of one communicator that live in this thread. They share a thread for NCCL's slow calls, and fail together. */
import { ArgumentError } from "../../errors/thrown.js"
import type { Backend } from "../../native/Backend.js"
import type { Session } from "../context/Session.js"
import { Job } from "../scheduling/Job.js"
import type { Task } from "../scheduling/task.js"
import { Library } from "./Library.js"
import type { Rank } from "./Rank.js"

/** The teams that can still gain ranks, by their id in hexadecimal. */
const forming = new WeakMap<Session, Map<string, Team>>()

export class Team {
  /** By rank. One that is released stays here, so that a call which needs it fails at once. */
  readonly ranks = new Map<number, Rank>()
  /** Why it was aborted. */
  failure: Error | undefined = undefined
  private aborting: Job<void> | undefined = undefined
  private readonly opening: Job<Library>
  private unreleased = 0

  private constructor(
    backend: Backend,
    private readonly session: Session,
    location: string,
    private readonly key: string,
    readonly size: number
  ) {
    // An abort can wait for another communicator's kernels, so that one's abort must not be queued behind it.
    this.opening = new Job(Library.open(backend, session, location))
  }

  /** The team that is forming for this id, or else a new one. The caller must `add` a rank in the same step. */
  static for(backend: Backend, session: Session, location: string, id: Uint8Array, size: number): Team {
    const key = Buffer.from(id).toString("hex")
    const teams = forming.get(session) ?? new Map<string, Team>()
    const team = teams.get(key) ?? new Team(backend, session, location, key, size)
    if (team.size !== size) throw new ArgumentError("size", `must be ${team.size}, as another rank with this id has it`)
    forming.set(session, teams.set(key, team))
    return team
  }

  /** Valid once `open` has succeeded. */
  get library(): Library {
    return this.opening.value
  }

  open(): Task<Library> {
    return this.opening.join()
  }

  assertHasRoomFor(rank: number, device: number): void {
    if (this.ranks.has(rank))
      throw new ArgumentError("rank", `must differ for each user of an id, but two have ${rank}`)
    const neighbour = Array.from(this.ranks.values()).find(({ context }) => context.device.ordinal === device)
    if (neighbour === undefined) return
    const problem = `must be on a device of its own, but ranks ${neighbour.rank} and ${rank} are both on device ${device}`
    throw new ArgumentError("context", problem)
  }

  add(rank: Rank): void {
    this.ranks.set(rank.rank, rank)
    this.unreleased++
  }

  /** A later rank with the same id belongs to another team. */
  stopForming(): void {
    const teams = forming.get(this.session)
    if (teams?.get(this.key) === this) teams.delete(this.key)
  }

  assertNotAborted(): void {
    if (this.failure !== undefined) throw this.failure
  }

  /** Fails every call that is not done, and all later ones, with this error. Only the first counts. */
  abort(failure: Error): void {
    if (this.failure !== undefined) return
    this.failure = failure
    this.stopForming()
    // An aborted kernel ends as if it had finished, so its results must be marked as lost first.
    for (const rank of this.ranks.values()) rank.giveUp(failure)
    this.aborting = new Job(this.abortInNccl())
    for (const rank of this.ranks.values()) rank.waiting?.fail(failure)
  }

  /** Waits until NCCL has let go of everything after an abort. It fails if NCCL could not. */
  *untilAborted(): Task<void> {
    if (this.aborting !== undefined) yield* this.aborting.join()
  }

  /** Call when a rank has been released. The last one stops the thread. */
  *leave(): Task<void> {
    if (--this.unreleased > 0) return
    this.stopForming()
    yield* this.opening.settled()
    if (this.opening.state === "succeeded") yield* this.library.close()
  }

  private *abortInNccl(): Task<void> {
    const ranks = Array.from(this.ranks.values())
    // The aborts do not wait for the pacer, which may be locked by a call that waits for the very kernels that they end.
    const aborts = ranks.map((rank) => new Job(rank.abortInNccl()))
    for (const { graphs } of ranks) graphs.revokeAll()
    for (const { graphs } of ranks) yield* graphs.untilNone()
    function* finishing(): Task<void> {
      for (const abort of aborts) yield* abort.settled()
      for (const abort of aborts) yield* abort.join()
    }
    // With its graphs gone, NCCL frees its memory, which holds the driver's lock.
    yield* this.session.pacer.exclusively(finishing())
  }
}
