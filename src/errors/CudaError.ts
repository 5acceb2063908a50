/**
 * The errors of this package. Each has a `_tag` for `Effect.catchTag`, and a message that says what to do next.
 *
 * ```ts
 * const buffer = yield* DeviceBuffer.make("f32", 2 ** 30).pipe(
 *   Effect.catchTag("OutOfMemory", () => DeviceBuffer.make("f32", 2 ** 20))
 * )
 * ```
 *
 * @module
 */
import * as Data from "effect/Data"
import { isMarked, markClass } from "./copies.js"
import type { Details, Diagnostic, FaultLocation, LoadAttempt } from "./details.js"

export type { Details, Diagnostic, FaultLocation, LoadAttempt } from "./details.js"

/** A native library could not be loaded, or NVRTC, the compiler, is too new for the driver. */
export class LibraryMissing extends Data.TaggedError("LibraryMissing")<
  Details & {
    /** Which one: `cuda` is the driver. */
    readonly library: "cuda" | "nvrtc"
    /** Where it was looked for. */
    readonly tried: ReadonlyArray<LoadAttempt>
  }
> {}

/** A `LibraryMissing` for any library. It has that class and that tag, and its `library` can gain names. */
export interface AnyLibraryMissing extends Omit<LibraryMissing, "library"> {
  /** Which one: `cuda` is the driver. */
  readonly library: "cuda" | "nvrtc" | "cublas" | "nccl"
}

/** The driver works, but the device is absent, hidden or held by another process, or a communicator's rank is gone. */
export class DeviceUnavailable extends Data.TaggedError("DeviceUnavailable")<Details> {}

/** The driver is broken, too old, mismatched or a stub, or it gave an answer that has no better tag. */
export class DriverRuntimeFailure extends Data.TaggedError("DriverRuntimeFailure")<Details> {}

/** The device is too old for what was asked. */
export class UnsupportedHardware extends Data.TaggedError("UnsupportedHardware")<Details> {}

/** This driver, this device or the present state does not offer the operation. */
export class UnsupportedOperation extends Data.TaggedError("UnsupportedOperation")<Details> {}

/** An allocation failed. The sizes are present where they are known. */
export class OutOfMemory extends Data.TaggedError("OutOfMemory")<
  Details & {
    /** How much was asked for. */
    readonly requestedBytes?: number | undefined
    /** How much the device had free. */
    readonly freeBytes?: number | undefined
  }
> {}

/** An image, which is compiled GPU code, could not be read, loaded or linked. */
export class ModuleLoadFailure extends Data.TaggedError("ModuleLoadFailure")<
  Details & {
    /** The whole log of the driver's compiler, or empty. */
    readonly log: string
  }
> {}

/** A module or library has no kernel or variable of this name. */
export class SymbolNotFound extends Data.TaggedError("SymbolNotFound")<
  Details & {
    /** The name that was asked for. */
    readonly symbol: string
    /** The kernels that it has, where they are known. */
    readonly available: ReadonlyArray<string>
  }
> {}

/** CUDA C++ source did not compile. */
export class CompileFailure extends Data.TaggedError("CompileFailure")<
  Details & {
    /** The compiler's whole output. */
    readonly log: string
    /** The errors and warnings in `log`, one by one. */
    readonly diagnostics: ReadonlyArray<Diagnostic>
  }
> {}

/** An argument was refused. */
export class InvalidArgument extends Data.TaggedError("InvalidArgument")<
  Details & {
    /** Its name, unless only the driver objected. */
    readonly argument?: string | undefined
  }
> {}

/** The resource's scope has closed, or its context was destroyed or reset. */
export class ResourceReleased extends Data.TaggedError("ResourceReleased")<
  Details & {
    /** What kind of resource it was. */
    readonly resource: string
  }
> {}

/** The thread is not bound to the context that was required. */
export class ContextNotCurrent extends Data.TaggedError("ContextNotCurrent")<Details> {}

/**
 * A kernel or the hardware faulted, as by using a bad address, or NVIDIA's Multi-Process Service (MPS) cut the process
 * off. The device stays unusable until the process restarts.
 */
export class DeviceFault extends Data.TaggedError("DeviceFault")<
  Details & {
    /** Where a kernel faulted. Only the mock driver knows. */
    readonly location?: FaultLocation | undefined
  }
> {}

/** What is wrong with a file of data. More reasons can be added. */
export type FileProblem =
  | "NotFound"
  | "PermissionDenied"
  | "NotAFile"
  | "Truncated"
  | "GitLfsPointer"
  | "InvalidHeader"
  | "HeaderTooLarge"
  | "InvalidOffsets"
  | "UnknownType"
  | "TensorNotFound"
  | "SystemError"

/** A file of data could not be read or written. That is no failure of CUDA, so this is not a `CudaError`. */
export class FileFailure extends Data.TaggedError("FileFailure")<{
  /** What went wrong, for a person to read. */
  readonly message: string
  /** The file or folder. */
  readonly path: string
  /** What is wrong with it, for a program to test. */
  readonly reason: FileProblem
}> {}

/** What any call into the driver can give. */
export type DriverError =
  DeviceUnavailable | DriverRuntimeFailure | DeviceFault | OutOfMemory | InvalidArgument | UnsupportedOperation

/** What an operation that may be the first to load the driver can give. */
export type InitError = DriverError | LibraryMissing

/** What an operation on a context, or on something a context owns, can give. */
export type ResourceError = DriverError | ResourceReleased

/** Every error about CUDA. */
export type CudaError =
  | InitError
  | ResourceReleased
  | UnsupportedHardware
  | ModuleLoadFailure
  | SymbolNotFound
  | CompileFailure
  | ContextNotCurrent

const classes = {
  LibraryMissing,
  DeviceUnavailable,
  DriverRuntimeFailure,
  UnsupportedHardware,
  UnsupportedOperation,
  OutOfMemory,
  ModuleLoadFailure,
  SymbolNotFound,
  CompileFailure,
  InvalidArgument,
  ResourceReleased,
  ContextNotCurrent,
  DeviceFault
}

for (const type of Object.values(classes)) markClass(type)

/**
 * Whether the value is a `CudaError`, from this copy of the package or another.
 *
 * ```ts
 * if (CudaError.isCudaError(error)) console.error(error._tag, error.codeName)
 * ```
 */
export const isCudaError = (value: unknown): value is CudaError =>
  isMarked(value) && Object.hasOwn(classes, (value as CudaError)._tag)
