/** One scope's access from a context to another's memory. Scopes are counted, so they may overlap. */
import { Status } from "../../errors/status.js"
import { logIfFails } from "../failedReleases.js"
import { ContextResource } from "../Resource.js"
import type { Task } from "../scheduling/task.js"
import type { ContextImpl } from "./Context.js"
import type { Core } from "./Core.js"

export interface Peering {
  /** Scopes that are open. */
  open: number
  /** Those, and closed ones whose work may still be running. */
  held: number
  /** Access that other native code enabled is left enabled. */
  readonly ours: boolean
}

export class PeerAccess extends ContextResource {
  private constructor(
    context: ContextImpl,
    private readonly peer: Core,
    private readonly peering: Peering
  ) {
    super("peer access", context.core, context)
    peering.open++
    peering.held++
  }

  static *enable(context: ContextImpl, peer: ContextImpl): Task<PeerAccess> {
    const { core } = context
    yield* context.ready()
    peer.assertExists()
    const known = core.peers.get(peer.core)
    if (known !== undefined) return new PeerAccess(context, peer.core, known)

    const status = yield* core.calls.slowStatus("cuCtxEnablePeerAccess", [peer.core.raw, 0])
    if (status !== Status.PEER_ACCESS_ALREADY_ENABLED) core.calls.check("cuCtxEnablePeerAccess", status)
    const peering = { open: 0, held: 0, ours: status === Status.SUCCESS }
    core.peers.set(peer.core, peering)
    const access = new PeerAccess(context, peer.core, peering)
    try {
      yield* peer.core.allocator.updatePeerDevices()
    } catch (error) {
      logIfFails(core.backend, access.kind, access.release())
      throw error
    }
    return access
  }

  protected override dispose(): Task<void> {
    this.peering.open--
    // Any work queued so far may be reaching the peer, so access is disabled only behind all of it.
    for (const stream of this.core.streams) this.usage.after(stream, false)
    return this.freeWhenUnused()
  }

  protected *free(): Task<void> {
    if (--this.peering.held > 0) return
    this.core.peers.delete(this.peer)
    if (!this.peer.health.exists()) return
    if (this.peering.ours) yield* this.core.calls.slow("cuCtxDisablePeerAccess", this.peer.raw)
    yield* this.peer.allocator.updatePeerDevices()
  }
}
