/** The thread's stack of contexts, whose top is its binding: brief changes around our own calls, lasting ones, and guards. */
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
  /** The stack's level when the guard opened. */
  level: number
  /** The binding at that level, and then each entry below it that a pop has uncovered since. */
  saved: Array<Saved>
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
  /** Our pushes less our pops. The driver does not tell the stack's height, so only differences mean anything. */
  private level = 0
  /** The entries that our pushes have covered, by level. */
  private readonly covered = new Map<number, Saved>()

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
    const binding = this.save()
    const guard = { level: this.level, saved: [binding], armed: true }
    if (change?.push === true) this.pushOver(binding, change.context)
    else if (change !== undefined) this.set(change.context)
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
    next.level = guard.level
    next.saved = guard.saved
  }

  /** Binds the thread to a context, or with 0 to none. */
  set(context: number): void {
    if (context !== 0) return check("cuCtxSetCurrent", this.api.cuCtxSetCurrent(context))
    for (let depth = 0; depth < MAX_STACK; depth++) {
      this.dropTop()
      if (this.current() === 0) break
    }
    this.covered.clear()
  }

  push(context: number): void {
    this.pushOver(this.save(), context)
  }

  /** Takes the top off the stack and gives it, or 0 if there is none. Destroyed contexts just below go with it. */
  pop(): number {
    const popped = this.current()
    if (popped === 0) return 0
    check("cuCtxPopCurrent_v2", this.api.cuCtxPopCurrent_v2(this.out))
    let uncovered = this.descend()
    while (uncovered !== undefined && uncovered.handle === this.current() && !this.exists(uncovered)) {
      uncovered = this.dropTop()
    }
    return popped
  }

  /** Call before a context is destroyed from another thread, which would leave this one bound to a dead handle. */
  forget(context: number): void {
    try {
      for (let depth = 0; depth < MAX_STACK && this.current() === context; depth++) this.dropTop()
    } finally {
      const known = [...this.covered.values(), ...this.guards.flatMap(({ saved }) => saved)]
      for (const entry of known) if (entry.handle === context) entry.destroyed = true
    }
  }

  private pushOver(binding: Saved, context: number): void {
    check("cuCtxPushCurrent_v2", this.api.cuCtxPushCurrent_v2(context))
    if (binding.handle !== 0) this.covered.set(this.level, binding)
    this.level++
  }

  /** Setting NULL pops the top of the stack, and unlike a pop it accepts an empty one. */
  private dropTop(): Saved | undefined {
    check("cuCtxSetCurrent", this.api.cuCtxSetCurrent(0))
    return this.descend()
  }

  /**
   * Accounts for a pop. Guards that have not seen the new top save it, since it can now be replaced or popped too.
   * It gives that entry as it was when we covered it, if we did.
   */
  private descend(): Saved | undefined {
    const uncovered = this.covered.get(--this.level)
    this.covered.delete(this.level)
    let top: Saved | undefined
    for (const { level, saved } of this.guards) {
      const reachedBottom = saved.at(-1)?.handle === 0
      if (reachedBottom || level - saved.length < this.level) continue
      top ??= uncovered?.handle === this.current() ? uncovered : this.save()
      saved.push(top)
    }
    return uncovered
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

  /** Goes down to the lowest entry that the guard saved, and builds the stack up again from there. */
  private restore({ level, saved }: Guard): void {
    const [lowest, ...above] = Array.from(saved).reverse() as [Saved, ...Array<Saved>]
    const lowestLevel = level - above.length
    while (this.level > lowestLevel) {
      // A failed pop needs no report of its own: the binding is set outright below.
      this.api.cuCtxPopCurrent_v2(this.out)
      this.covered.delete(--this.level)
    }
    if (lowest.handle === 0) {
      this.set(0)
      this.level = lowestLevel
    } else if (this.exists(lowest)) {
      this.set(lowest.handle)
    } else {
      // As when the driver destroys a current context: its place on the stack goes, and what lies below stays.
      this.dropTop()
    }
    for (const entry of above) if (this.exists(entry)) this.push(entry.handle)
  }
}
