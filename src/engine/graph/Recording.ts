/** The JavaScript side of a capture: commands are collected here instead of being queued. */
import { PlainError } from "../../errors/thrown.js"
import type { KernelImpl } from "../code/Kernel.js"
import { PreparedImpl } from "../code/PreparedLaunch.js"
import type { LaunchConfig } from "../code/types.js"
import type { Core } from "../context/Core.js"
import { assertUsable, type Command } from "../stream/Command.js"
import { recordingOf, type Route } from "../stream/Route.js"

/**
 * One recorded command. This and `Node` are classes for speed. V8 would put object literals like these straight into its
 * old generation, where each update's would be slow to collect.
 */
export class Step {
  constructor(
    readonly command: Command,
    /** Steps that share this object keep their order even in a parallel graph. They came from a plain graph. */
    readonly sequence?: object
  ) {}
}

/** Recording looks at the clock once in this many steps. */
const STEPS_PER_CHECK = 256

export class Recording {
  private steps: Array<Step> = []
  private isOpen = true

  constructor(
    private readonly core: Core,
    /** For an update, the graph's present steps. A launch shares what it can with the one in its place there. */
    private previous: ReadonlyArray<Step> = []
  ) {}

  /** False once the captured effect has ended. */
  get open(): boolean {
    return this.isOpen
  }

  /** Ends the recording, and hands over its steps. A fiber that was forked inside may keep this object for long. */
  close(): ReadonlyArray<Step> {
    const { steps } = this
    this.isOpen = false
    this.steps = []
    this.previous = []
    return steps
  }

  /** Whether a long recording should give the event loop a turn before its next step. */
  checkOverdue(): boolean {
    return (this.steps.length + 1) % STEPS_PER_CHECK === 0 && this.core.pacer.checkOverdue()
  }

  add(command: Command): void {
    this.steps.push(new Step(this.checked(command)))
  }

  addLaunch(kernel: KernelImpl, config: LaunchConfig, args: ReadonlyArray<unknown>): void {
    const { previous, steps } = this
    const counterpart = steps.length < previous.length ? previous[steps.length]?.command : undefined
    const command = kernel.prepare(config, args, counterpart instanceof PreparedImpl ? counterpart : undefined)
    this.assertInContext(command)
    steps.push(new Step(command))
  }

  /** Adds all of the steps, or none. */
  addAll(steps: ReadonlyArray<Step>): void {
    const checked = steps.map(({ sequence, command }) => new Step(this.checked(command), sequence))
    for (const step of checked) this.steps.push(step)
  }

  private checked(given: Command): Command {
    const command = given.forGraph?.() ?? given
    assertUsable(command)
    this.assertInContext(command)
    return command
  }

  private assertInContext(command: Command): void {
    if (command.context.core === this.core) return
    throw new PlainError("UnsupportedOperation", {
      message: "A graph holds the work of one context. Move work on other contexts out of the capture."
    })
  }
}

/** For operations that wait for the GPU or touch the host, which a graph cannot do. */
export const refuseInCapture = (route: Route | undefined, operation: string): void => {
  if (recordingOf(route) === undefined) return
  throw new PlainError("UnsupportedOperation", {
    message:
      `${operation} cannot be part of a graph: captured work does not run until the graph is launched. ` +
      "Do it before or after the capture. To move data inside one, use `DeviceBuffer.copy` with a PinnedBuffer."
  })
}
