/**
 * Resumable operations. A task runs synchronously until it must wait, and goes on inside the callback that wakes it.
 * So a check and the driver call that depends on it share one synchronous step, which two effects never do.
 */

/** Subscribes to something that happens later, never during the subscription, and returns a way to unsubscribe. */
export type Wait = (wake: Wake) => () => void

/** Resumes a task, by throwing `error` into it if there is one. */
export type Wake = (error?: unknown) => void

/**
 * The most tasks that one callback wakes. Each one's fiber then runs before the event loop can turn, at a cost that no
 * clock here sees, so the rest wait for a later turn.
 */
export const WAKE_BATCH = 16

export type Task<A> = Generator<Wait, A, void>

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
