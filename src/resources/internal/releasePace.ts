/** A scope runs its finalizers without letting the event loop turn, so a long run of releases must pause by itself. */
import * as Effect from "effect/Effect"
import { performance } from "node:perf_hooks"
import { setImmediate } from "node:timers"
import { callback } from "./adapter/index.js"

/** This many releases never pause, so that closing an ordinary scope stays synchronous. */
const UNTIMED_RELEASES = 512
const SLICE_MS = 1

let releasesThisTurn = 0
let deadline = 0

const nextTurn: Effect.Effect<void> = callback((resume) => void setImmediate(() => resume(Effect.void)))

/** Counts a release, and gives the pause that must follow it, if any. */
export const pauseAfterRelease = (): Effect.Effect<void> | undefined => {
  if (releasesThisTurn++ === 0) setImmediate(() => (releasesThisTurn = 0))
  if (releasesThisTurn === UNTIMED_RELEASES) deadline = performance.now() + SLICE_MS
  return releasesThisTurn > UNTIMED_RELEASES && performance.now() > deadline ? nextTurn : undefined
}
