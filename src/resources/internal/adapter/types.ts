/**
 * The types that differ between Effect 3 and Effect 4. Each resolves to the installed version's own type, so users see
 * no trace of the other. The import for the other version cannot resolve, and is ignored by a comment of the kind that
 * survives into the declarations.
 */
/** @ts-ignore Effect 3 only, and optional there. */
import type { FileSystem as FileSystem3 } from "@effect/platform/FileSystem"
import type * as Config from "effect/Config"
/** @ts-ignore Effect 3 only. */
import type { ConfigError as ConfigError3 } from "effect/ConfigError"
import type * as Context from "effect/Context"
import type * as Duration from "effect/Duration"
/** @ts-ignore Effect 3 only. */
import type { Either } from "effect/Either"
/** @ts-ignore Effect 4 only. */
import type { FileSystem as FileSystem4 } from "effect/FileSystem"
import type * as Metric from "effect/Metric"
/** @ts-ignore Effect 4 only. */
import type { Result } from "effect/Result"

/** The first type under Effect 3, and the second under Effect 4. */
export type ByVersion<In3, In4> = "GenericTag" extends keyof typeof Context ? In3 : In4

/** The key of a service. */
/** @ts-ignore Each version has one of these. */
export type Tag<Service> = ByVersion<Context.Tag<Service, Service>, Context.Service<Service, Service>>

/** Options whose fields, or the whole, are `Config`s. */
/** @ts-ignore Each version has one of these. */
export type WrappedConfig<A> = ByVersion<Config.Config.Wrap<A>, Config.Wrap<A>>

/** @ts-ignore Effect 3 has no `Config.ConfigError`. */
export type ConfigError = ByVersion<ConfigError3, Config.ConfigError>

/** @ts-ignore Each version has one of these. */
export type Gauge = ByVersion<Metric.Metric.Gauge<number>, Metric.Gauge<number>>

/** What Effect takes as a duration. The two versions name this type differently. */
export type DurationInput = Parameters<typeof Duration.toMillis>[0]

/** An `Either` under Effect 3, and a `Result` under Effect 4. */
export type Outcome<A, E> = ByVersion<Either<A, E>, Result<A, E>>

/**
 * `Outcome` for a public signature. Passing through a condition drops the name `Outcome`, which users cannot import,
 * so their editors and declarations say `Either` or `Result`.
 */
export type PublicOutcome<A, E> = [A] extends [unknown] ? ByVersion<Either<A, E>, Result<A, E>> : never

/**
 * Where Effect 3 has no `@effect/platform`, the import does not resolve, and so has every key. A message then stands
 * for the service, so that only the functions that read files fail to compile.
 */
export type FileSystem = ByVersion<
  string extends keyof FileSystem3 ? "Install @effect/platform for its FileSystem" : FileSystem3,
  FileSystem4
>
