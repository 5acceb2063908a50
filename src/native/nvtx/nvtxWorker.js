/** The thread that loads NVTX and makes its first call. NVTX needs no CUDA context. */
import { serveCalls } from "../ffi/serveCalls.js"

serveCalls((_api, _context, call) => call())
