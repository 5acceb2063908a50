/** The thread's stack of contexts, whose top is its binding: brief changes around our own calls, and the open guards. */
import { Status } from "../../errors/status.js"
import { CallError } from "../../errors/thrown.js"
import type { QuickApi } from "../../native/cuda/signatures.js"
import type { Out } from "../../native/ffi/signature.js"

/** A binding to go back to. Handles are reused, so the id tells whether the handle still means the same context. */
interface Saved {
  readonly handle: number
  readonly id: number | undefined
  destroyed: boolean
}

export interface Guard {
  saved: Saved
  /** How much deeper the context stack is than when `saved` was read. */
  depth: number
  /** False after `disarm`: closing then restores nothing. */
  armed: boolean
}

/** No real stack is this deep. It bounds the loop that empties one. */
const MAX_STACK = 1024

const check = (call: string, status: number): void => {
  if (status !== Status.SUCCESS) throw new CallError(call, status)
}

/** Whether `cuCtxGetId` is saying that the context no longer exists. */
export const isGone = (status: number): boolean =>
  status === Status.CONTEXT_IS_DESTROYED || status === Status.INVALID_CONTEXT

export class ContextStack {
  private readonly guards: Array<Guard> = []
  private readonly out: Out = [0]

  constructor(private readonly api: QuickApi) {}

  /** The current context's handle, or 0. It is never cached, because other native code changes it. */
  current(): number {
    check("cuCtxGetCurrent", this.api.cuCtxGetCurrent(this.out))
    return this.out[0]
  }

  /**
   * Runs `action` with the context current, and leaves the thread as found. If the thread cannot be restored, `undo`
   * gets the action's result. A failure of `action` is never hidden by a failure to restore.
   */
  runOwn<A>(context: number, action: () => A, undo?: (result: A) => void): A {
    const previous = this.current()
    if (previous === context) return action()
    check("cuCtxPushCurrent_v2", this.api.cuCtxPushCurrent_v2(context))
    let result: A
    try {
      result = action()
    } catch (error) {
      this.leave(previous)
      throw error
    }
    const status = this.leave(previous)
    if (status !== Status.SUCCESS) undo?.(result)
    check("cuCtxPopCurrent_v2", status)
    return result
  }

  /** As `runOwn`, for code that is not ours, which may itself change the binding. */
  runForeign<A>(context: number, action: () => A): A {
    const guard = this.open({ context, push: true })
    let result: A
    try {
      result = action()
    } catch (error) {
      try {
        this.close(guard)
      } catch {
        // The action's failure is the one to report.
      }
      throw error
    }
    this.close(guard)
    return result
  }

  /** Saves the binding, then sets or pushes `context` if one is given. */
  open(change?: { readonly context: number; readonly push: boolean }): Guard {
    const saved = this.save()
    if (change?.push === true) check("cuCtxPushCurrent_v2", this.api.cuCtxPushCurrent_v2(change.context))
    else if (change !== undefined) this.set(change.context)
    const guard = { saved, depth: change?.push === true ? 1 : 0, armed: true }
    this.guards.push(guard)
    return guard
  }

  /** The newest guard restores. An older one hands what it would have restored to the next. */
  close(guard: Guard): void {
    const index = this.guards.lastIndexOf(guard)
    if (index === -1) return
    this.guards.splice(index, 1)
    if (!guard.armed) return
    const next = this.guards[index]
    if (next === undefined) return this.restore(guard)
    next.saved = guard.saved
    next.depth += guard.depth
  }

  /** Binds the thread to a context, or with 0 to none. */
  set(context: number): void {
    if (context !== 0) return check("cuCtxSetCurrent", this.api.cuCtxSetCurrent(context))
    // Setting NULL only pops the top of the stack.
    for (let depth = 0; depth < MAX_STACK; depth++) {
      check("cuCtxSetCurrent", this.api.cuCtxSetCurrent(0))
      if (this.current() === 0) return
    }
  }

  /** Call before a context is destroyed from another thread, which would leave this one bound to a dead handle. */
  forget(context: number): void {
    for (const { saved } of this.guards) if (saved.handle === context) saved.destroyed = true
    for (let depth = 0; depth < MAX_STACK && this.current() === context; depth++) {
      check("cuCtxSetCurrent", this.api.cuCtxSetCurrent(0))
      const newest = this.guards.at(-1)
      if (newest !== undefined) newest.depth--
    }
  }

  private leave(previous: number): number {
    const status = this.api.cuCtxPopCurrent_v2(this.out)
    return status === Status.SUCCESS || this.api.cuCtxSetCurrent(previous) === Status.SUCCESS ? Status.SUCCESS : status
  }

  private save(): Saved {
    const handle = this.current()
    if (handle === 0) return { handle, id: undefined, destroyed: false }
    const status = this.api.cuCtxGetId(handle, this.out)
    return { handle, id: status === Status.SUCCESS ? this.out[0] : undefined, destroyed: isGone(status) }
  }

  private exists(saved: Saved): boolean {
    if (saved.destroyed) return false
    const status = this.api.cuCtxGetId(saved.handle, this.out)
    return status === Status.SUCCESS ? saved.id === undefined || saved.id === this.out[0] : !isGone(status)
  }

  private restore({ depth, saved }: Guard): void {
    // A failed pop needs no report of its own: the binding is set outright below.
    for (let level = 0; level < depth; level++) this.api.cuCtxPopCurrent_v2(this.out)
    if (saved.handle === 0) return this.set(0)
    if (!this.exists(saved)) {
      // As when the driver destroys a current context: its place on the stack goes, and what lies below stays.
      if (depth >= 0) check("cuCtxSetCurrent", this.api.cuCtxSetCurrent(0))
    } else if (depth >= 0 || this.api.cuCtxPushCurrent_v2(saved.handle) !== Status.SUCCESS) {
      this.set(saved.handle)
    }
  }
}
