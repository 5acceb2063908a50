/** Host memory that JavaScript does not own. It is not freed when its thread ends, and has no view to outlive it. */
import type { Koffi } from "./sharedLibrary.js"

export interface HostHeap {
  /** The address of new memory, or 0 if there is not enough. */
  allocate(bytes: number): number
  free(address: number): void
  /** Fills `target` from the address. */
  read(address: number, target: Uint8Array): void
  write(address: number, source: Uint8Array): void
  /** The C string at the address. */
  readString(address: number): string
}

export const bindHostHeap = (koffi: Koffi): HostHeap => {
  const libc = koffi.load(process.platform === "win32" ? "msvcrt.dll" : null)
  const malloc = libc.func("malloc", "int64", ["uint64"])
  const free = libc.func("free", "void", ["int64"])
  const copyOut = libc.func("memcpy", "void", ["void *", "int64", "uint64"])
  const copyIn = libc.func("memcpy", "void", ["int64", "void *", "uint64"])
  return {
    allocate: (bytes) => Number(malloc(bytes)),
    free: (address) => void free(address),
    read: (address, target) => void copyOut(target, address, target.length),
    write: (address, source) => void copyIn(address, source, source.length),
    readString: (address) => koffi.decode.string(BigInt(address))
  }
}
