/** NCCL, NVIDIA's library for moving data between GPUs and between machines. */
import type { Descriptor } from "../ffi/Descriptor.js"
import { scriptAt } from "../ffi/script.js"
import { candidatesOf, type Naming, type Search } from "../toolkit/locate.js"
import { NcclStatus, results, signatures, slowCalls, type SlowNcclCall } from "./signatures.js"

const naming: Naming = {
  wheel: "nccl",
  unixFile: /^libnccl\.so\.2(\.\d+)*$/,
  windowsFile: /^nccl\.dll$/i,
  sonames: ["libnccl.so.2"]
}

export const nccl: Descriptor<typeof signatures, SlowNcclCall, Search, typeof results> = {
  abi: {
    calls: signatures,
    results,
    slowCalls,
    landmark: "ncclGetVersion",
    statuses: NcclStatus,
    absentCallStatus: NcclStatus.InvalidUsage
  },
  candidates: (search) => candidatesOf(search, naming),
  thread: () => scriptAt("../cuda/besideDriverWorker.js", import.meta.url)
}
