/** Work for a stream, with the resources that it uses. */
import type { ContextImpl } from "../context/Context.js"
import type { Resource } from "../Resource.js"
import type { StreamImpl } from "./Stream.js"

export interface Access {
  /** Is kept alive, and ordered, until the work is done. */
  readonly resource: Resource
  readonly writes: boolean
  /** The context that it was reached through. */
  readonly context: ContextImpl
  /** Anything more that must hold when the work is queued. */
  readonly check?: () => void
}

/** Checked work that can be queued any number of times. */
export interface Command {
  readonly context: ContextImpl
  readonly accesses: ReadonlyArray<Access>
  issue(stream: StreamImpl): void
}

export const assertUsable = ({ accesses, context }: Command): void => {
  for (let index = 0; index < accesses.length; index++) {
    const access = accesses[index] as Access
    if (access.resource.ended !== undefined) access.resource.assertLive()
    if (access.context !== context) access.context.assertLive()
    access.check?.()
  }
  context.assertLive()
}

/** Queues a command behind the work that it depends on. The stream has just admitted it. */
export const issue = (stream: StreamImpl, command: Command): void => {
  assertUsable(command)
  const { accesses } = command
  for (let index = 0; index < accesses.length; index++) {
    const { resource, writes } = accesses[index] as Access
    resource.usage.before(stream, writes)
  }
  const before = stream.progress.submitted
  try {
    command.issue(stream)
  } finally {
    // A command of several calls can fail after the first, and what it did queue still uses the resources.
    const queuedAny = stream.progress.submitted > before
    for (let index = 0; queuedAny && index < accesses.length; index++) {
      const { resource, writes } = accesses[index] as Access
      resource.usage.after(stream, writes)
    }
  }
}
