/** From any command line but that of `build` to what to print. It touches no stream, so that it can run on any driver. */
import { parseArgs } from "node:util"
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
       effect-cuda build <source.cu> --out <module.ts> [options]

build writes a typed module for a file of kernels: see effect-cuda build --help.

doctor reports the CUDA driver, its devices, NVRTC, cuBLAS and NCCL, runs a small
kernel on each device, and gives the cure for what is wrong.

  --json      print the report as JSON
  -h, --help  print this

The exit status is 0 with a usable GPU, 1 without, and 2 for a bad command line.`

const options = { json: { type: "boolean" }, help: { type: "boolean", short: "h" } } as const

/** Lenient parsing keeps unknown options as tokens, so that the complaint can be worded here. */
const parse = (args: ReadonlyArray<string>) => parseArgs({ args: [...args], options, strict: false, tokens: true })

const mistakeIn = ({ positionals, tokens, values }: ReturnType<typeof parse>): string | undefined => {
  for (const token of tokens) {
    if (token.kind !== "option") continue
    if (!Object.hasOwn(options, token.name)) return `unknown option ${JSON.stringify(token.rawName)}`
    if (token.value !== undefined) return `${token.rawName} takes no value`
  }
  const [first, extra] = positionals
  if (first === undefined) return values.help === true ? undefined : "no command was given"
  if (first !== "doctor") return `unknown command ${JSON.stringify(first)}`
  return extra === undefined ? undefined : `unexpected argument ${JSON.stringify(extra)}`
}

export const command = (args: ReadonlyArray<string>, env: Environment): Effect.Effect<Result, never, Driver> => {
  const parsed = parse(args)
  const mistake = mistakeIn(parsed)
  if (mistake !== undefined) {
    return Effect.succeed({ stream: "stderr", text: `effect-cuda: ${mistake}.\n\n${usage}`, exitCode: 2 })
  }
  if (parsed.values.help === true) return Effect.succeed({ stream: "stdout", text: usage, exitCode: 0 })
  return Effect.map(diagnose(env), (diagnosis) => ({
    stream: "stdout",
    text: parsed.values.json === true ? JSON.stringify(diagnosis, undefined, 2) : render(diagnosis, env),
    exitCode: diagnosis.usable ? 0 : 1
  }))
}
