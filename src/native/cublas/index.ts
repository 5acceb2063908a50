/** cuBLASLt on this machine: loading it, and seeing whether it would load. */
import type { CublasChoice, CublasLibrary } from "../Backend.js"
import { cuda } from "../cuda/descriptor.js"
import type { Installation } from "../ffi/Descriptor.js"
import { NativeLibrary } from "../ffi/NativeLibrary.js"
import { probeLibrary } from "../ffi/probe/index.js"
import { searchFor } from "../toolkit/locate.js"
import { cublas, type Search } from "./descriptor.js"

const searchOf = ({ location, newestMajor }: CublasChoice): Search => ({ ...searchFor(location), newestMajor })

/** `driverPath` is the driver library that is loaded, through which the library's thread binds a context. */
export const makeCublas = (choice: CublasChoice, driverPath: string): CublasLibrary =>
  new NativeLibrary(cublas, searchOf(choice), { driver: { path: driverPath, abi: cuda.abi } })

/** The copy that `makeCublas` would load. It never rejects, and loads nothing into this process. */
export const probeCublas = async (choice: CublasChoice): Promise<Installation | undefined> => {
  const candidates = await cublas.candidates(searchOf(choice)).catch(() => [])
  const found = await probeLibrary({ candidates, versionCall: "cublasLtGetVersion", hasOutParameter: false })
  if (found === undefined) return undefined
  // 13.1.0 is 130100.
  const version = { major: Math.floor(found.code / 10_000), minor: Math.floor((found.code % 10_000) / 100) }
  return { path: found.path, version }
}
