/** The data that errors carry. It imports nothing, so that every layer can describe an error. */

/** What every error carries. `call`, `code` and `codeName` are present when the failure came from the driver. */
export interface Details {
  readonly message: string
  /** The driver function, such as `cuInit`. */
  readonly call?: string | undefined
  /** The `CUresult`, such as 100. */
  readonly code?: number | undefined
  /** Its name in cuda.h, such as `CUDA_ERROR_NO_DEVICE`. */
  readonly codeName?: string | undefined
}

/** One place where a native library was looked for, and why it was not used. */
export interface LoadAttempt {
  readonly path: string
  readonly reason: string
}

/** Where a kernel faulted. The mock driver knows this; a GPU does not say. */
export interface FaultLocation {
  readonly kernel: string
  readonly block: readonly [x: number, y: number, z: number]
  readonly thread: readonly [x: number, y: number, z: number]
  readonly ptxLine?: number | undefined
  /** Present when the PTX has line information. */
  readonly source?: { readonly file: string; readonly line: number } | undefined
}

/** One message from the compiler. */
export interface Diagnostic {
  readonly severity: "error" | "warning" | "remark"
  readonly file: string | undefined
  readonly line: number | undefined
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
