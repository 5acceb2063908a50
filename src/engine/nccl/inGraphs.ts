/** Collectives in graphs. The ranks of a thread meet to capture them, and again for each replay. */
import { released } from "../../errors/released.js"
import { PlainError } from "../../errors/thrown.js"
import type { ContextImpl } from "../context/Context.js"
import type { GraphImpl } from "../graph/Graph.js"
import type { Step } from "../graph/Recording.js"
import { Job } from "../scheduling/Job.js"
import type { Task } from "../scheduling/task.js"
import { type Access, assertUsable, type Command, orderBefore } from "../stream/Command.js"
import type { Prerequisites } from "../stream/Prerequisites.js"
import { type Route, streamFor } from "../stream/Route.js"
import type { StreamImpl } from "../stream/Stream.js"
import { launchAdmitted, whileClaimed } from "../stream/submit.js"
import { accessesOf, type RankCall } from "./calls.js"
import { handToNccl } from "./handToNccl.js"
import { admitAll, prerequisitesOfInputs, trustOnlyIfNotAborted, untilAbortsEnd } from "./ordering.js"
import { Party, ranksOf } from "./Party.js"

class Capture extends Party {
  readonly manner = "in a capture"

  constructor(
    readonly step: CollectiveStep,
    readonly stream: StreamImpl
  ) {
    super(step.calls)
  }

  protected *queueTogether(captures: ReadonlyArray<this>): Task<void> {
    const ranks = ranksOf(captures)
    yield* this.stream.core.pacer.ready()
    for (const rank of ranks) rank.assertUsable()
    for (const { step } of captures) assertUsable(step)

    const used = captures.flatMap(({ step, stream }) => [stream, ...step.accesses.map(({ resource }) => resource)])
    for (const { usage } of used) usage.pin()
    for (const rank of ranks) rank.isCapturing = true
    try {
      yield* handToNccl(captures, ({ stream }) => stream)
    } finally {
      for (const rank of ranks) yield* rank.untilCaptureMayEnd()
      for (const rank of ranks) rank.isCapturing = false
      // An abort waits for this capture's graph, so only the releases wait for the abort.
      new Job(untilAbortsEnd(ranks)).onEnd(() => used.forEach(({ usage }) => usage.unpin()))
    }
  }
}

/** One call or one group, as a step of a graph. */
export class CollectiveStep implements Command {
  readonly context: ContextImpl
  readonly accesses: ReadonlyArray<Access>
  private capture: Capture | undefined = undefined
  private withdrawal: Error | undefined = undefined

  constructor(readonly calls: ReadonlyArray<RankCall>) {
    this.context = (calls[0] as RankCall).caller.context
    this.accesses = calls.flatMap(accessesOf)
    if (calls.every(({ caller }) => caller.context.core === this.context.core && caller.core === this.context.core))
      return
    throw new PlainError("UnsupportedOperation", {
      message:
        "A graph holds the collectives of one rank, in its device's primary context. Capture a graph in each rank's " +
        "fiber, with a context from `Cuda.layer` or `PrimaryContext.retain`."
    })
  }

  issue(): void {
    throw new Error("A collective waits for other ranks, so only `captureOn` can issue it")
  }

  /** Each graph that holds the calls has a step of its own, so that one capture can be withdrawn alone. */
  forGraph(): Command {
    return new CollectiveStep(this.calls)
  }

  /** Adds the calls to the capture that the stream has under way. */
  *captureOn(stream: StreamImpl): Task<void> {
    if (this.withdrawal !== undefined) throw this.withdrawal
    this.capture = new Capture(this, stream)
    try {
      yield* this.capture.run()
    } finally {
      this.capture = undefined
    }
  }

  withdraw(): void {
    this.withdrawal = released("graph", "its capture was interrupted")
    this.capture?.withdraw(this.withdrawal)
  }
}

/** For a capture that nobody waits for any more. It then fails, instead of waiting on for the other ranks. */
export const withdrawCollectives = (steps: ReadonlyArray<Step>): void => {
  for (const { command } of steps) if (command instanceof CollectiveStep) command.withdraw()
}

export const collectivesIn = (steps: ReadonlyArray<Step>): Array<RankCall> =>
  steps.flatMap(({ command }) => (command instanceof CollectiveStep ? command.calls : []))

class Replay extends Party {
  readonly manner = "in a graph's launch"

  constructor(
    private readonly graph: GraphImpl,
    readonly route: Route | undefined
  ) {
    super(graph.collectives)
  }

  protected queueTogether(replays: ReadonlyArray<this>): Task<void> {
    function* launching(): Task<void> {
      const requests = replays.map(({ graph, route }) => ({ route, core: graph.context.core, weight: graph.weight }))
      const streams = yield* admitAll(ranksOf(replays), requests)
      for (const replay of replays) replay.assertStillValid()
      const inputs = prerequisitesOfInputs(replays.flatMap(({ calls }) => calls))
      for (const [index, replay] of replays.entries()) yield* replay.launchOn(streams[index] as StreamImpl, inputs)
    }
    const accesses = replays.flatMap(({ graph }) => graph.accesses)
    return whileClaimed(accesses, launching())
  }

  assertStillValid(): void {
    assertUsable(this.graph)
    if (this.graph.collectives === this.calls) return
    throw new PlainError("UnsupportedOperation", {
      message: "The graph was updated while its launch waited for other ranks. Update it between launches."
    })
  }

  *launchOn(stream: StreamImpl, inputs: Prerequisites): Task<void> {
    const { graph, ranks } = this
    const { accesses } = graph
    for (const rank of ranks) stream.follow(rank.stream, rank.stream.progress.submitted)
    orderBefore(stream, graph)
    const start = stream.progress.mark().sequence
    for (const rank of ranks) this.watchOf(rank).startAfter([stream, start])
    const slowCall = launchAdmitted(stream, graph)
    if (slowCall !== undefined) yield* slowCall
    // Each rank's own stream waits for the replay, so that its progress stands for the collectives in it.
    for (const rank of ranks) {
      rank.stream.follow(stream, stream.progress.submitted)
      this.watchOf(rank).endAt([rank.stream, rank.stream.progress.recordMark().sequence])
      trustOnlyIfNotAborted(rank, accesses, inputs, stream)
    }
  }
}

/** Queues a replay of a graph that holds collectives. */
export const replayWithCollectives = (graph: GraphImpl, route: Route | undefined): Task<void> => {
  if (streamFor(route, graph.core).partition === undefined) return new Replay(graph, route).run()
  throw new PlainError("UnsupportedOperation", {
    message: "A graph with collectives cannot be confined to a partition. Launch it on a stream outside the partition."
  })
}
