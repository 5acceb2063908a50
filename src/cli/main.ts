#!/usr/bin/env node
import * as Effect from "effect/Effect"
import * as NativeDriver from "../layers/NativeDriver.js"
import { callback } from "../resources/internal/adapter/index.js"
import { logToStderr } from "../resources/internal/adapter/logger.js"
import { command, type Result } from "./command.js"

const print = ({ exitCode, stream, text }: Result) =>
  callback<void>((resume) => {
    process.exitCode = exitCode
    // A reader that left early, as `head` does, changes nothing about the diagnosis.
    process[stream].on("error", () => {}).write(`${text}\n`, () => resume(Effect.void))
  })

await Effect.suspend(() => command(process.argv.slice(2), process.env)).pipe(
  // The report comes before the driver closes, which a sick driver may never do.
  Effect.flatMap(print),
  Effect.provide([NativeDriver.layer(), logToStderr]),
  Effect.runPromise
)

// A kernel that never finished is still being waited for.
process.exit()
