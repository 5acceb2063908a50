import { once, type Task } from "./task.js"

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
