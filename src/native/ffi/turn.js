import { setImmediate } from "node:timers/promises"

/** Resolves after the timers that are due have run. One immediate would come before them, unless set by another. */
export const afterTimers = async () => {
  await setImmediate()
  await setImmediate()
}
