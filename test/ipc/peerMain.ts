/** The other process of an IPC test on a GPU. It answers commands until its parent disconnects or kills it. */
import { on } from "node:events"
import { Effect } from "effect"
import { runOn } from "../process/programs/support.js"
import { answer, makeCommands, type Request } from "./commands.js"

process.once("disconnect", () => process.exit())
const messages = on(process, "message")

await runOn(
  "native",
  Effect.gen(function* () {
    const commands = yield* makeCommands
    process.send?.({})
    for (;;) {
      const { value } = yield* Effect.promise(() => messages.next())
      process.send?.(yield* answer(commands, (value as [Request])[0]))
    }
  })
)
