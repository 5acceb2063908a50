import * as Config from "effect/Config"
import * as Effect from "effect/Effect"
import type { ConfigError, WrappedConfig } from "./adapter/types.js"

const read = (value: unknown) =>
  Config.isConfig(value) ? (value as Effect.Effect<unknown, ConfigError>) : Effect.succeed(value)

/**
 * Reads options whose fields, or the whole, are `Config`s. Anything else is passed on as it is, for the Layer to judge.
 * `Config.unwrap` would throw a `TypeError` for that, and under Effect 3 even for `{}`.
 */
export const readOptions = <O>(options: WrappedConfig<O>): Effect.Effect<O, ConfigError> =>
  Effect.suspend(() => {
    const given: unknown = options
    if (typeof given !== "object" || given === null || Config.isConfig(given)) return read(given)
    const configs = Object.entries(given).filter(([, value]) => Config.isConfig(value))
    if (configs.length === 0) return read(given)
    return Effect.map(read(Config.all(Object.fromEntries(configs))), (values) => Object.assign({}, given, values))
  }) as Effect.Effect<O, ConfigError>
