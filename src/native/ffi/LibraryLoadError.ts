import type { LoadAttempt } from "../../errors/details.js"

/** No candidate for a native library could be loaded. Most fail for the same reason, which is given once. */
export class LibraryLoadError extends Error {
  constructor(readonly tried: ReadonlyArray<LoadAttempt>) {
    const pathsWith = (reason: string) => tried.filter((one) => one.reason === reason).map(({ path }) => path)
    const reasons = Array.from(new Set(tried.map(({ reason }) => reason)))
    super(`tried ${reasons.map((reason) => `${pathsWith(reason).join(", ")} (${reason})`).join("; ")}`)
  }
}

/** Node's permission model forbids what loading the library takes. Installing anything would not help. */
export class PermissionError extends LibraryLoadError {
  readonly cure: string

  constructor(flags: ReadonlyArray<string>) {
    super([{ path: "Node's permission model", reason: `it does not grant ${flags.join(" ")}` }])
    this.cure = `Node's permission model forbids it. Start Node with ${flags.join(" ")}.`
  }
}
