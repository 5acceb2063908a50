/** The JavaScript side of a capture: commands are collected here instead of being queued. */
import { PlainError } from "../../errors/thrown.js"
import type { Core } from "../context/Core.js"
import { assertUsable, type Command } from "../stream/Command.js"
import { recordingOf, type Route } from "../stream/Route.js"

export class Recording {
  readonly commands: Array<Command> = []
  /** False once the captured effect has ended. */
  open = true

  constructor(private readonly core: Core) {}

  /** Adds all of the commands, or none. */
  add(given: ReadonlyArray<Command>): void {
    const commands = given.map((command) => command.forGraph?.() ?? command)
    for (const command of commands) {
      assertUsable(command)
      if (command.context.core === this.core) continue
      throw new PlainError("UnsupportedOperation", {
        message: "A graph holds the work of one context. Move work on other contexts out of the capture."
      })
    }
    for (const command of commands) this.commands.push(command)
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
