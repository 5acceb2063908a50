/**
 * Resumable operations. A task runs synchronously until it must wait, and goes on inside the callback that wakes it.
 * So a check and the driver call that depends on it share one synchronous step, which two effects never do.
 */

/** Subscribes to something that happens later, never during the subscription, and returns a way to unsubscribe. */
export type Wait = (wake: Wake) => () => void

/** Resumes a task, by throwing `error` into it if there is one. */
export type Wake = (error?: unknown) => void

export type Task<A> = Generator<Wait, A, void>

/** A running task. */
export class Job<A> {
  state: "running" | "succeeded" | "failed" | "cancelled" = "running"
  value!: A
  error: unknown
  private unsubscribe: (() => void) | undefined
  private observers: Array<() => void> | undefined

  constructor(private readonly task: Task<A>) {
    this.resume(undefined)
  }

  /** Calls back when the task has ended, at once if it already has. */
  onEnd(observer: () => void): void {
    if (this.state === "running") (this.observers ??= []).push(observer)
    else observer()
  }

  /** Ends the task where it waits. Its `finally` blocks run, and must not wait. */
  cancel(): void {
    if (this.state !== "running") return
    this.unsubscribe?.()
    this.task.return(undefined as A)
    this.end("cancelled")
  }

  /** Waits for the task to end, however it does. */
  *settled(): Task<void> {
    if (this.state === "running") yield once((wake) => this.onEnd(wake))
  }

  /** Waits for the task's result. Cancelling the waiter leaves the task running. */
  *join(): Task<A> {
    yield* this.settled()
    if (this.state === "failed") throw this.error
    return this.value
  }

  private resume(error: unknown): void {
    try {
      const step = error === undefined ? this.task.next() : this.task.throw(error)
      if (step.done !== true) {
        this.unsubscribe = step.value((failure) => this.resume(failure))
        return
      }
      this.value = step.value
    } catch (failure) {
      this.error = failure
      return this.end("failed")
    }
    this.end("succeeded")
  }

  private end(state: this["state"]): void {
    this.state = state
    this.unsubscribe = undefined
    const observers = this.observers
    this.observers = undefined
    if (observers !== undefined) for (const observer of observers) observer()
  }
}

/** A wait on something that cannot be called off: unsubscribing only drops the answer. */
export const once =
  (subscribe: (wake: Wake) => void): Wait =>
  (wake) => {
    let wanted = true
    subscribe((error) => {
      if (wanted) wake(error)
    })
    return () => {
      wanted = false
    }
  }

/** Ends with the first of several waits. */
export const race =
  (waits: ReadonlyArray<Wait>): Wait =>
  (wake) => {
    const stopAll = () => {
      for (const stop of stops) stop()
    }
    const stops = waits.map((wait) =>
      wait((error) => {
        stopAll()
        wake(error)
      })
    )
    return stopAll
  }

export function* failing(error: unknown): Task<never> {
  throw error
}

export function* fromPromise<A>(promise: Promise<A>): Task<A> {
  let result!: A
  yield once((wake) => {
    promise.then((value) => {
      result = value
      wake()
    }, wake)
  })
  return result
}

/** Tasks waiting their turn, woken first come, first served. */
export class WaitQueue {
  private readonly waiters = new Set<Wake>()

  readonly wait: Wait = (wake) => {
    this.waiters.add(wake)
    return () => this.waiters.delete(wake)
  }

  get size(): number {
    return this.waiters.size
  }

  /** Wakes those that wait now, for as long as `proceed` holds. The rest keep their places. */
  wake(proceed: () => boolean = () => true): void {
    let remaining = this.waiters.size
    for (const wake of this.waiters) {
      if (remaining-- === 0 || !proceed()) return
      this.waiters.delete(wake)
      wake()
    }
  }
}

/** Jobs that nobody need wait for, but that their owner waits for before it goes. */
export class JobSet {
  private readonly jobs = new Set<Job<unknown>>()

  get size(): number {
    return this.jobs.size
  }

  add<A>(job: Job<A>): Job<A> {
    if (job.state === "running") {
      this.jobs.add(job)
      job.onEnd(() => this.jobs.delete(job))
    }
    return job
  }

  /** Waits for the jobs that are running now. */
  *settled(): Task<void> {
    for (const job of Array.from(this.jobs)) yield* job.settled()
  }
}
