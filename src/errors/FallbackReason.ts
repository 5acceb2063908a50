/**
 * Why work cannot go to the GPU, in a form that is fit for logs and metrics.
 *
 * ```ts
 * const { reason } = yield* Effect.provide(Fallback.Selection, Fallback.preferGpu(GpuSearch, CpuSearch))
 * if (Option.isSome(reason)) yield* Effect.logInfo(reason.value.code, reason.value.detail)
 * ```
 *
 * @module
 */
import * as Data from "effect/Data"
import * as Option from "effect/Option"
import { isMarked, markClass } from "./copies.js"
import { type CudaError, isCudaError } from "./CudaError.js"
import { sanitize } from "./sanitize.js"
import { Status } from "./status.js"
import { toTagged } from "./tagged.js"
import { mustBe } from "./validate.js"

/** The codes, in the order that `Capability.decide` tests them. They do not change between versions. */
export const codes = ["DriverRuntimeFailure", "DeviceUnavailable", "UnsupportedHardware", "KernelUnavailable"] as const

/**
 * One of `codes`.
 *
 * @useDeclaredType
 */
export type Code = (typeof codes)[number]

/** What a `FallbackReason` is made from. */
export interface Fields {
  /** The kind of reason. */
  readonly code: Code
  /** One line of at most 512 characters. Absolute paths and what looks like a secret are masked. */
  readonly detail: string
  /** A compiler's output, whole and not masked. */
  readonly log?: string | undefined
}

/**
 * Why work cannot go to the GPU. It is an error too: a GPU Layer that fails with one makes `Fallback.preferGpu` fall
 * back.
 *
 * ```ts
 * yield* Effect.fail(new FallbackReason.FallbackReason({ code: "KernelUnavailable", detail: "The self-test failed" }))
 * ```
 */
export class FallbackReason extends Data.TaggedError("FallbackReason")<
  Fields & {
    /** The code, and then the detail. */
    readonly message: string
  }
> {
  constructor({ code, detail, log }: Fields)
  constructor(fields: Fields) {
    if (typeof fields !== "object" || fields === null) throw toTagged(mustBe("fields", "an object", fields))
    const { code, detail, log } = fields
    const masked = sanitize(String(detail))
    super({ code, detail: masked, message: `${code}: ${masked}`, ...(log ? { log } : {}) })
  }
}

markClass(FallbackReason)

/** One from another copy of the package counts too. */
const isReason = (error: unknown): error is FallbackReason =>
  isMarked(error) && (error as FallbackReason)._tag === "FallbackReason"

const codeOfUnsupported = (status: number | undefined): Code | undefined => {
  if (status === Status.CALL_REQUIRES_NEWER_DRIVER) return "DriverRuntimeFailure"
  const lacking = [Status.NOT_SUPPORTED, Status.UNSUPPORTED_LIMIT, Status.PEER_ACCESS_UNSUPPORTED]
  // Otherwise the program asked at the wrong moment, which other hardware would not cure.
  return lacking.some((code) => code === status) ? "UnsupportedHardware" : undefined
}

const codeOf = (error: CudaError): Code | undefined => {
  if (error.call === "cuInit" && error._tag !== "DeviceUnavailable") return "DriverRuntimeFailure"
  switch (error._tag) {
    case "LibraryMissing":
      return error.library === "cuda" ? "DriverRuntimeFailure" : "KernelUnavailable"
    case "DriverRuntimeFailure":
    case "DeviceFault":
      return "DriverRuntimeFailure"
    case "DeviceUnavailable":
    case "UnsupportedHardware":
      return error._tag
    case "UnsupportedOperation":
      return codeOfUnsupported(error.code)
    case "ModuleLoadFailure":
    case "SymbolNotFound":
    case "CompileFailure":
      return "KernelUnavailable"
    case "OutOfMemory":
    case "InvalidArgument":
    case "ResourceReleased":
    case "ContextNotCurrent":
      return undefined
  }
}

/**
 * The reason that an error gives to use the CPU. There is none for running out of memory, for a mistake in the program
 * such as a bad argument, or for an error that is not this package's.
 *
 * ```ts
 * const shouldUseCpu = Option.isSome(FallbackReason.fromError(error))
 * ```
 */
export const fromError = (error: unknown): Option.Option<FallbackReason> => {
  if (isReason(error)) return Option.some(error)
  if (!isCudaError(error)) return Option.none()
  const code = codeOf(error)
  if (code === undefined) return Option.none()
  const log = "log" in error ? error.log : undefined
  return Option.some(new FallbackReason({ code, detail: error.message, log }))
}
