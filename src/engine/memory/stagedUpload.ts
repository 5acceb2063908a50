/** An upload claims its buffer until its last piece is queued, so that other work sees it as one operation. */
import type { Task } from "../scheduling/task.js"
import type { Route } from "../stream/Route.js"
import type { DeviceRange } from "./ranges.js"
import { StagedCopy } from "./StagedCopy.js"
import type { HostArray } from "./types.js"

/** The whole of a small upload in one step, unless there is something to wait for. */
export const tryStagedUploadNow = (route: Route | undefined, buffer: DeviceRange, array: HostArray): boolean => {
  const copy = new StagedCopy(route, buffer, "up")
  const piece = copy.wholeNow()
  if (piece !== undefined) copy.send(piece, array)
  return piece !== undefined
}

/** Ends when the array has been read, which may be before the GPU has the data. */
export function* stagedUpload(route: Route | undefined, buffer: DeviceRange, array: HostArray): Task<void> {
  const copy = new StagedCopy(route, buffer, "up")
  yield* buffer.usage.claim(true)
  try {
    for (let offset = 0; offset < buffer.byteLength;) {
      if (offset > 0) yield* buffer.context.core.pacer.yieldIfOverdue()
      const piece = yield* copy.next(offset)
      copy.send(piece, array)
      offset += piece.bytes
    }
  } finally {
    buffer.usage.releaseClaim(true)
  }
}
