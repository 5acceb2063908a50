/** Checks an upload or a download, and sends it the right way: straight for a pinned buffer, and otherwise staged. */
import { mustBe } from "../../errors/validate.js"
import { refuseInCapture } from "../graph/Recording.js"
import type { Task } from "../scheduling/task.js"
import { type Route, streamFor } from "../stream/Route.js"
import type { StreamImpl } from "../stream/Stream.js"
import { submit } from "../stream/submit.js"
import { copyCommand, type CopyOptions } from "./copies.js"
import { arrayClasses, hostArray } from "./elements.js"
import { allocateOnHost } from "./HostBlock.js"
import { PinnedRange } from "./pinned.js"
import { assertSameLength, type DeviceRange } from "./ranges.js"
import * as Staged from "./transfer.js"
import type { HostArray } from "./types.js"

/** Checks the two ends, and gives the stream that takes the copy. */
const checkedStream = (route: Route | undefined, operation: string, buffer: DeviceRange, host: unknown): StreamImpl => {
  refuseInCapture(route, operation)
  buffer.assertLive()
  if (host instanceof PinnedRange && host.type !== buffer.type) {
    throw mustBe("array", `a buffer of ${buffer.type}`, host.type)
  }
  const { length } = host instanceof PinnedRange ? host : hostArray("array", buffer.type, host)
  assertSameLength("array", length, buffer.length)
  return streamFor(route, buffer.context.core)
}

function* copyAndWait(route: Route | undefined, stream: StreamImpl, ends: CopyOptions): Task<void> {
  yield* submit(route, copyCommand(ends))
  yield* stream.waits.reach(stream.progress.submitted)
}

/** The whole of a small upload in one step. It gives false, having done nothing, if `upload` is needed. */
export const tryUploadNow = (route: Route | undefined, buffer: DeviceRange, host: unknown): boolean => {
  const stream = checkedStream(route, "DeviceBuffer.upload", buffer, host)
  return !(host instanceof PinnedRange) && Staged.uploadNow(stream, buffer, host as HostArray)
}

export const upload = (route: Route | undefined, buffer: DeviceRange, host: unknown): Task<void> => {
  const stream = checkedStream(route, "DeviceBuffer.upload", buffer, host)
  if (host instanceof PinnedRange) return copyAndWait(route, stream, { from: host, to: buffer })
  return Staged.upload(stream, buffer, host as HostArray)
}

/** Downloads into `given`, or into a new array if there is none, and gives what it filled. */
export function* download<A>(route: Route | undefined, buffer: DeviceRange, given: A | undefined): Task<A> {
  buffer.assertLive()
  const host = given ?? allocateOnHost(buffer.byteLength, () => new arrayClasses[buffer.type](buffer.length))
  const stream = checkedStream(route, "DeviceBuffer.download", buffer, host)
  if (host instanceof PinnedRange) yield* copyAndWait(route, stream, { from: buffer, to: host })
  else yield* Staged.download(stream, buffer, host as HostArray)
  return host as A
}
