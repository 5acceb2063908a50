/** NVTX, through which a program tells NVIDIA's profilers what it is doing. */
import type { Descriptor } from "../ffi/Descriptor.js"
import { scriptAt } from "../ffi/script.js"
import type { Results, Signatures } from "../ffi/signature.js"
import { candidatesOf, type Naming, type Search } from "../toolkit/locate.js"

const calls = {
  nvtxMarkA: ["string"],
  nvtxRangeStartA: ["string"],
  nvtxRangeEnd: ["id"]
} as const satisfies Signatures

const results = { nvtxMarkA: "void", nvtxRangeStartA: "id", nvtxRangeEnd: "void" } as const satisfies Results

/** The library is `nvtx3interop` from CUDA 12.9, and `nvToolsExt` before. Both have these calls. */
const naming: Naming = {
  wheel: "nvtx",
  unixFile: /^lib(nvtx3interop|nvToolsExt)\.so\.1(\.\d+)*$/,
  windowsFile: /^nvToolsExt64_1\.dll$/i,
  sonames: ["libnvtx3interop.so.1", "libnvToolsExt.so.1"]
}

/** No call returns a status. `nvtxMarkA` counts as slow because it is made first, and the first loads the profiler. */
export const nvtx: Descriptor<typeof calls, "nvtxMarkA", Search, typeof results> = {
  abi: { calls, results, slowCalls: ["nvtxMarkA"], landmark: "nvtxRangeStartA", statuses: {}, absentCallStatus: 0 },
  candidates: (search) => candidatesOf(search, naming),
  thread: () => scriptAt("./nvtxWorker.js", import.meta.url)
}
