/** NCCL on this machine: loading it, and seeing whether it would load. */
import type { NcclLibrary } from "../Backend.js"
import { cuda } from "../cuda/descriptor.js"
import type { Installation } from "../ffi/Descriptor.js"
import { NativeLibrary } from "../ffi/NativeLibrary.js"
import { probeLibrary } from "../ffi/probe/index.js"
import { searchFor } from "../toolkit/locate.js"
import { decodeVersion } from "./constants.js"
import { nccl } from "./descriptor.js"

/** `driverPath` is the driver library that is loaded, through which the library's thread binds a context. */
export const makeNccl = (location: string, driverPath: string): NcclLibrary =>
  new NativeLibrary(nccl, searchFor(location), { driver: { path: driverPath, abi: cuda.abi } })

/** The copy that `makeNccl` would load. It never rejects, and loads nothing into this process. */
export const probeNccl = async (location: string): Promise<Installation | undefined> => {
  const candidates = await nccl.candidates(searchFor(location)).catch(() => [])
  const found = await probeLibrary({ candidates, versionCall: "ncclGetVersion", hasOutParameter: true })
  return found && { path: found.path, version: decodeVersion(found.code) }
}
