/** How many places a graph's launch takes in the driver's queue. The shares are measured, and rounded up. */
import { PreparedImpl } from "../code/PreparedLaunch.js"
import type { Command } from "../stream/Command.js"
import { ARGUMENT_BYTES_PER_PLACE } from "../stream/QueueLimit.js"

/** The first launch sends each node to the device through the queue, and the first after an update a little of each. */
const placesPerNode = { new: 1 / 3, updated: 1 / 64 }

/** Nothing is known of other native code's work, so each piece counts as this many copies. */
const FOREIGN_COPIES = 2

const sum = (commands: ReadonlyArray<Command>, places: (command: Command) => number): number =>
  Math.ceil(commands.reduce((total, command) => total + places(command), 0))

/** A replay takes one place, and one more for each copy. */
export const replayWeight = (commands: ReadonlyArray<Command>): number =>
  1 + sum(commands, ({ addTo, isCopy }) => (addTo === undefined ? FOREIGN_COPIES : isCopy === true ? 1 : 0))

/** What the next launch takes besides. */
export const uploadWeight = (commands: ReadonlyArray<Command>, state: keyof typeof placesPerNode): number =>
  sum(commands, (command) => {
    const argumentBytes = command instanceof PreparedImpl ? command.kernel.argumentBytes : 0
    return placesPerNode[state] + argumentBytes / ARGUMENT_BYTES_PER_PLACE
  })
