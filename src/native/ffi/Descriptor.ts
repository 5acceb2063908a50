import type { Script } from "./script.js"
import type { OnlyStatuses, Results, Signatures } from "./signature.js"

/** A library's C interface. It is plain data, so it can be sent to the thread or process that makes the calls. */
export interface Abi<
  Calls extends Signatures = Signatures,
  Slow extends string = string,
  Others extends Results = OnlyStatuses
> {
  readonly calls: Calls
  /**
   * The calls that return something other than a status. Only `api` gives their result, and `offload` does not. One
   * that the installed version does not export returns an empty string, an id of 0, or nothing.
   */
  readonly results?: Others
  /** The calls that can block. The type of a loaded library's `api` leaves them out, so only `offload` makes them. */
  readonly slowCalls: ReadonlyArray<Slow>
  /** A symbol that every version of the library exports. A file without it is some other library. */
  readonly landmark: string
  /** What the calls return, by name. */
  readonly statuses: Readonly<Record<string, number>>
  /** What a call returns if the installed version does not export it. */
  readonly absentCallStatus: number
  /** Matches the real paths of copies that are only for linking. One of those is used only if no other file loads. */
  readonly stubPath?: RegExp
}

/** All that this package knows about one native library. `Search` is what decides where the library is looked for. */
export interface Descriptor<
  Calls extends Signatures,
  Slow extends string,
  Search,
  Others extends Results = OnlyStatuses
> {
  readonly abi: Abi<Calls, Slow, Others>
  /** Where the library may be, best first. A bare name is found by the system's loader. */
  readonly candidates: (search: Search) => Promise<ReadonlyArray<string>>
  /** The script of the thread that takes the library's slow calls. */
  readonly thread: () => Script
}

/** The machine, as far as it decides where a library is looked for. `process` is one. */
export interface Host {
  readonly platform: string
  readonly arch: string
  readonly env: Readonly<Record<string, string | undefined>>
}

/** A library that was found and loads. */
export interface Installation {
  readonly path: string
  readonly version: { readonly major: number; readonly minor: number }
}
