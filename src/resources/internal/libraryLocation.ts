/** Where an optional native library is to be looked for: the only place to try, or empty for the usual places. */
import * as Effect from "effect/Effect"
import { localPath } from "../../compiler/localPath.js"
import { knownOptions, mustBe } from "../../errors/validate.js"
import { configString } from "./adapter/index.js"
import { attempt } from "./bridge.js"

interface Options {
  readonly library?: string | URL | undefined
}

/** The path in a variable of the configuration, or empty if it has none. */
export const configuredLocation = (variable: string): Effect.Effect<string> =>
  Effect.orElseSucceed(configString(variable), () => "")

const namedLocation = (options: Options): string | undefined => {
  const { library = "" } = knownOptions("options", options, { library: true })
  const path = localPath(library)
  if (path === undefined && library !== "") throw mustBe("library", "a path or a file: URL", library)
  return path
}

/** What a Layer's options name, or else what is configured. A bad option is a defect. */
export const libraryLocation = (options: Options, configured: Effect.Effect<string>): Effect.Effect<string> =>
  Effect.flatMap(Effect.orDie(attempt(() => namedLocation(options))), (named) =>
    named === undefined ? configured : Effect.succeed(named)
  )
