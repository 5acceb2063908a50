/** The adapter's part for `effect/Logger`, which only the command line imports. */
import type { Layer } from "effect/Layer"
import * as Logger from "effect/Logger"
import { forInstalled } from "./index.js"

type Lines = Logger.Logger<unknown, string>
type Sink = Logger.Logger<unknown, void>

interface Logger3 {
  readonly defaultLogger: Sink
  readonly logfmtLogger: Lines
  readonly replace: (old: Sink, by: Sink) => Layer<never>
}

interface Logger4 {
  readonly formatLogFmt: Lines
  readonly layer: (loggers: ReadonlyArray<Sink>) => Layer<never>
}

/** Sends logs to standard error, so that they do not mix with a command's output. */
export const logToStderr: Layer<never> = forInstalled(
  (module: Logger3) => module.replace(module.defaultLogger, Logger.withConsoleError(module.logfmtLogger)),
  (module: Logger4) => module.layer([Logger.withConsoleError(module.formatLogFmt)]),
  Logger
)
