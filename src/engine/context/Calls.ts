/**
 * Driver calls for one context. There are three places to make one:
 *
 * | Where                                      | Gives its status  | Throws on failure | Gives its result |
 * | ------------------------------------------ | ----------------- | ----------------- | ---------------- |
 * | Here, on a handle that implies the context | `status`          | `call`            | `read`           |
 * | Here, with the context current             | `statusInContext` | `callInContext`   | `readInContext`  |
 * | On the driver thread                       | `slowStatus`      | `slow`            | `readSlow`       |
 *
 * A call that is made here needs the pacer unlocked, or it would block behind the driver thread.
 */
import { released } from "../../errors/released.js"
import { Status } from "../../errors/status.js"
import type { CallArgs, CallName, QuickCall } from "../../native/cuda/signatures.js"
import type { Out } from "../../native/ffi/signature.js"
import type { Task } from "../scheduling/task.js"
import type { Core } from "./Core.js"
import { type Inputs, type ReadingCall, withOut } from "./outParameter.js"

const isAboutContext = (status: number): boolean =>
  status === Status.INVALID_CONTEXT || status === Status.INVALID_HANDLE || status === Status.CONTEXT_IS_DESTROYED

export class Calls {
  constructor(private readonly core: Core) {}

  check(name: CallName, status: number): void {
    if (status !== Status.SUCCESS) throw this.core.health.errorFor(name, status)
  }

  status<N extends QuickCall>(name: N, args: CallArgs<N>): number {
    const status = this.core.session.status(name, args)
    return status === Status.SUCCESS ? status : this.retryInContext(name, args, status)
  }

  call<N extends QuickCall>(name: N, ...args: CallArgs<N>): void {
    this.check(name, this.status(name, args))
  }

  read<N extends QuickCall & ReadingCall>(name: N, ...inputs: Inputs<N>): number {
    const out: Out = [0]
    this.call(name, ...withOut(name, inputs, out))
    return out[0]
  }

  /** Older drivers want the context current even when a handle implies it. `status` is what the first try gave. */
  retryInContext<N extends QuickCall>(name: N, args: CallArgs<N>, status: number): number {
    return this.retryIfAboutContext(status, () => this.core.session.status(name, args))
  }

  /** The same for any call. If other native code has reset the context, its dead handles get no second try. */
  retryIfAboutContext(status: number, call: () => number): number {
    if (!isAboutContext(status)) return status
    const { health, raw, session } = this.core
    return health.exists() ? session.contextStack.runOwn(raw, call) : Status.CONTEXT_IS_DESTROYED
  }

  statusInContext<N extends QuickCall>(name: N, args: CallArgs<N>): number {
    const { raw, session } = this.core
    return session.contextStack.runOwn(raw, () => session.status(name, args))
  }

  callInContext<N extends QuickCall>(name: N, ...args: CallArgs<N>): void {
    this.check(name, this.statusInContext(name, args))
  }

  readInContext<N extends QuickCall & ReadingCall>(name: N, ...inputs: Inputs<N>): number {
    const out: Out = [0]
    this.callInContext(name, ...withOut(name, inputs, out))
    return out[0]
  }

  /** `readInContext` for a call that makes a handle. The handle is destroyed if the thread cannot be restored. */
  create<N extends QuickCall & ReadingCall>(name: N, inputs: Inputs<N>, destroy: (handle: number) => void): number {
    const { raw, session } = this.core
    const make = () => {
      const out: Out = [0]
      this.check(name, session.status(name, withOut(name, inputs, out)))
      return out[0]
    }
    return session.contextStack.runOwn(raw, make, destroy)
  }

  *slowStatus<N extends CallName>(name: N, args: CallArgs<N>): Task<number> {
    const { core } = this
    if (!(yield* core.health.stillExists())) throw released("context", core.health.ended)
    return yield* core.session.offload(core.backend, core.raw, name, args)
  }

  *slow<N extends CallName>(name: N, ...args: CallArgs<N>): Task<void> {
    this.check(name, yield* this.slowStatus(name, args))
  }

  *readSlow<N extends ReadingCall>(name: N, ...inputs: Inputs<N>): Task<number> {
    const out: Out = [0]
    yield* this.slow(name, ...withOut(name, inputs, out))
    return out[0]
  }
}
