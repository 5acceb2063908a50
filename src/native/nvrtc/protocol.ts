/** The messages between the application and a compiler process. */
import type { LoadAttempt } from "../../errors/details.js"
import type { Version } from "../cuda/version.js"
import type { Abi, Installation } from "../ffi/Descriptor.js"
import type { signatures } from "./signatures.js"

/** An architecture as NVRTC names it, or a device to compile for as well as this NVRTC can. */
export type Target = string | { readonly device: number; readonly cubin: boolean }

/** What decides which NVRTC compiles. */
export interface Need {
  readonly target: Target
  /** The driver that will load the result, if that is known. */
  readonly driver?: Version | undefined
}

/** An NVRTC that loads. */
export interface Installed extends Installation {
  /** What it compiles for: 90 stands for sm_90. */
  readonly architectures: ReadonlyArray<number>
}

/** A source and the headers that NVRTC takes from memory, by the names they are included under. */
export interface Program {
  readonly fileName: string
  readonly source: string
  readonly headers: ReadonlyArray<readonly [name: string, text: string]>
}

export interface Job extends Program, Need {
  readonly flags: ReadonlyArray<string>
  readonly names: ReadonlyArray<string>
}

export interface Output {
  /** `sm_90` for a cubin, `compute_90` for PTX. */
  readonly architecture: string
  /** PTX comes without its NUL. */
  readonly bytes: Uint8Array
  readonly log: string
  readonly names: ReadonlyArray<readonly [expression: string, lowered: string]>
}

export type Outcome =
  | { readonly type: "compiled"; readonly output: Output }
  | { readonly type: "failed"; readonly status: number; readonly statusName: string; readonly log: string }

export type Opened =
  | { readonly type: "opened"; readonly candidate: string; readonly installed: Installed }
  | { readonly type: "missing"; readonly tried: ReadonlyArray<LoadAttempt> }

/** The process ended, or never started. It is the last message. */
export interface Ended {
  readonly type: "ended"
  readonly reason: string
}

export type NvrtcAbi = Abi<typeof signatures>

export type Request =
  | { readonly abi: NvrtcAbi; readonly candidates: ReadonlyArray<string> }
  | { readonly job: Job; readonly architecture: string }

export type Reply = Opened | Outcome | Ended
