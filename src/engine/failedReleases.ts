import type { Backend } from "../native/Backend.js"
import { Job } from "./scheduling/Job.js"
import type { Task } from "./scheduling/task.js"

/** For a release that no scope is waiting for. If it fails, the `Driver` service logs that. */
export const logIfFails = (backend: Backend, what: string, job: Job<unknown> | undefined): void =>
  job?.onEnd(() => {
    if (job.state === "failed") backend.onFailedRelease?.(what, job.error)
  })

/** Runs a clean-up whose failure must not replace the result of the work around it. */
export function* cleanUp(backend: Backend, what: string, task: Task<void>): Task<void> {
  const job = new Job(task)
  logIfFails(backend, what, job)
  yield* job.settled()
}
