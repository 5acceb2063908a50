/** Where a fiber's work goes: to a stream, or into the graph that it is capturing. */
import type { Core } from "../context/Core.js"
import type { Recording } from "../graph/Recording.js"
import type { StreamImpl } from "./Stream.js"

/** The enclosing `CudaStream.use` and `CudaGraph.capture` calls, innermost first. Outside any, there is no route. */
export interface Route {
  readonly stream: StreamImpl | undefined
  readonly recording: Recording | undefined
  readonly outer: Route | undefined
}

/** The innermost stream of this context, or else its own. */
export const streamFor = (route: Route | undefined, core: Core): StreamImpl => {
  for (let at = route; at !== undefined; at = at.outer) {
    const { stream } = at
    if (stream?.core === core && (stream.ended === undefined || !stream.transient)) return stream
  }
  return core.stream
}

/** A fiber that was forked inside a capture can outlive it, and then works as usual. */
export const recordingOf = (route: Route | undefined): Recording | undefined =>
  route?.recording?.open === true ? route.recording : undefined
