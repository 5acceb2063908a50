/** From a command line to what to print. It touches no stream, so that it can run on any driver. */
import * as Effect from "effect/Effect"
import type { Driver } from "../resources/Driver.js"
import { diagnose } from "./diagnose.js"
import type { Environment } from "./problems.js"
import { render } from "./render.js"

export interface Result {
  readonly stream: "stdout" | "stderr"
  readonly text: string
  readonly exitCode: 0 | 1 | 2
}

const usage = `Usage: effect-cuda doctor [--json]

Reports the CUDA driver, its devices, NVRTC and NCCL, runs a small kernel on
each device, and gives the cure for what is wrong.

  --json      print the report as JSON
  -h, --help  print this

The exit status is 0 with a usable GPU, 1 without, and 2 for a bad command line.`

const isHelp = (argument: string) => argument === "--help" || argument === "-h"

const mistakeIn = (args: ReadonlyArray<string>): string | undefined => {
  const [first, extra] = args.filter((argument) => !argument.startsWith("-"))
  const option = args.find((argument) => argument.startsWith("-") && argument !== "--json" && !isHelp(argument))
  if (option !== undefined) return `unknown option ${JSON.stringify(option)}`
  if (first === undefined) return args.some(isHelp) ? undefined : "no command was given"
  if (first !== "doctor") return `unknown command ${JSON.stringify(first)}`
  return extra === undefined ? undefined : `unexpected argument ${JSON.stringify(extra)}`
}

export const command = (args: ReadonlyArray<string>, env: Environment): Effect.Effect<Result, never, Driver> => {
  const mistake = mistakeIn(args)
  if (mistake !== undefined) {
    return Effect.succeed({ stream: "stderr", text: `effect-cuda: ${mistake}.\n\n${usage}`, exitCode: 2 })
  }
  if (args.some(isHelp)) return Effect.succeed({ stream: "stdout", text: usage, exitCode: 0 })
  return Effect.map(diagnose(env), (diagnosis) => ({
    stream: "stdout",
    text: args.includes("--json") ? JSON.stringify(diagnosis, undefined, 2) : render(diagnosis),
    exitCode: diagnosis.usable ? 0 : 1
  }))
}
