/** NVTX on this machine: loading it, and marking ranges with it. */
import { NativeLibrary } from "../ffi/NativeLibrary.js"
import { searchFor } from "../toolkit/locate.js"
import { nvtx } from "./descriptor.js"

/** Starts a range, and gives the function that ends it. Only that function's first call does anything. */
export type StartRange = (name: string) => () => void

/** C would take a NUL for the end of the name. */
const withoutNul = (name: string) => name.replaceAll("\0", "\uFFFD")

/**
 * Loads NVTX without blocking the event loop. `location` is the only file or folder to try, or empty for a search.
 * There is nothing to release: the thread is gone when this ends, and a library stays for the life of the process.
 */
export const loadNvtx = async (location: string): Promise<StartRange> => {
  const library = new NativeLibrary(nvtx, searchFor(location))
  try {
    const { api } = await library.load()
    // NVTX loads the profiler's own library in its first call. Older versions have no `nvtxInitialize` to do that with.
    await library.offload(0, "nvtxMarkA", ["effect-cuda"])
    return (name) => {
      const id = api.nvtxRangeStartA(withoutNul(name))
      let isOpen = true
      return () => {
        if (isOpen) api.nvtxRangeEnd(id)
        isOpen = false
      }
    }
  } finally {
    await library.close()
  }
}
