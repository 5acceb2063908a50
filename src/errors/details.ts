/** The data that errors carry. It imports nothing, so that every layer can describe an error. */

/** What every error carries. `call`, `code` and `codeName` are present when the failure came from the driver. */
export interface Details {
  /** What went wrong, and what to do about it. */
  readonly message: string
  /** The driver function, such as `cuInit`. */
  readonly call?: string | undefined
  /** The driver's status, a `CUresult`, such as 100. */
  readonly code?: number | undefined
  /** Its name in cuda.h, such as `CUDA_ERROR_NO_DEVICE`. */
  readonly codeName?: string | undefined
}

/** One place where a native library was looked for, and why it was not used. */
export interface LoadAttempt {
  /** The file or folder, or a bare name that the system's loader searched for. */
  readonly path: string
  /** Why it was not used. */
  readonly reason: string
}

/** Where a kernel faulted. The mock driver knows this; a GPU does not say. */
export interface FaultLocation {
  /** The kernel's name. */
  readonly kernel: string
  /** The block's place in the grid: `blockIdx`. */
  readonly block: readonly [x: number, y: number, z: number]
  /** The thread's place in its block: `threadIdx`. */
  readonly thread: readonly [x: number, y: number, z: number]
  /** The line of the PTX, which is the kernel's assembly code. */
  readonly ptxLine?: number | undefined
  /** The place in the CUDA C++, if it was compiled with line information. */
  readonly source?: { readonly file: string; readonly line: number } | undefined
}

/** One message from the compiler. */
export interface Diagnostic {
  /** Only an error fails the compile. */
  readonly severity: "error" | "warning" | "remark"
  /** The source or header, if the message names one. */
  readonly file: string | undefined
  /** The line in that file, from 1. */
  readonly line: number | undefined
  /** The compiler's words. */
  readonly message: string
}

/** The fields of the errors that are raised below the Effect boundary, by tag. `CudaError` documents each. */
export interface FieldsByTag {
  LibraryMissing: Details & {
    readonly library: "cuda" | "nvrtc" | "cublas" | "nccl"
    readonly tried: ReadonlyArray<LoadAttempt>
  }
  DeviceUnavailable: Details
  DriverRuntimeFailure: Details
  UnsupportedHardware: Details
  UnsupportedOperation: Details
  OutOfMemory: Details & { readonly requestedBytes?: number | undefined; readonly freeBytes?: number | undefined }
  ModuleLoadFailure: Details & { readonly log: string }
  SymbolNotFound: Details & { readonly symbol: string; readonly available: ReadonlyArray<string> }
  CompileFailure: Details & { readonly log: string; readonly diagnostics: ReadonlyArray<Diagnostic> }
  InvalidArgument: Details & { readonly argument?: string | undefined }
  ResourceReleased: Details & { readonly resource: string }
  DeviceFault: Details & { readonly location?: FaultLocation | undefined }
}

export type Tag = keyof FieldsByTag
