/** What goes into a compile and what comes out. `Compiler` exports these. */
import type { Diagnostic } from "../errors/details.js"

/** CUDA C++ as a string, or as bytes in UTF-8, or in UTF-16 with a byte order mark. */
export type Source = string | ArrayBuffer | ArrayBufferView

/**
 * A generation of GPU to compile for, as for `nvcc -arch`. For compute capability 9.0, `sm_90` gives a cubin, and
 * `compute_90` gives PTX.
 */
export type Architecture = `${"sm" | "compute"}_${number}${"" | "a" | "f"}`

/** How to compile. */
export interface Options {
  /** What to compile for. The default is the device of the `CudaContext` service. */
  readonly architecture?: Architecture | undefined
  /** The source's name in messages, and the place that quoted includes start from. The default is `kernel.cu`. */
  readonly fileName?: string | undefined
  /** Macros. A string is pasted as code, and a boolean is 1 or 0. */
  readonly defines?: Readonly<Record<string, string | number | bigint | boolean>> | undefined
  /** Folders to search for headers, as paths or `file:` URLs, before the toolkit's. */
  readonly includePaths?: ReadonlyArray<string | URL> | undefined
  /** Headers by the name they are included under. They take precedence over files. */
  readonly headers?: Readonly<Record<string, Source>> | undefined
  /** Kernels and variables to find by their C++ names, such as `scale<float>`. Naming a template instantiates it. */
  readonly names?: ReadonlyArray<string> | undefined
  /** The default is `c++17`. */
  readonly standard?: "c++11" | "c++14" | "c++17" | "c++20" | undefined
  /** Trades accuracy for speed in single-precision division, roots and transcendental functions. */
  readonly fastMath?: boolean | undefined
  /** Keeps source lines in the image, for profilers and for the mock driver's fault reports. */
  readonly lineInfo?: boolean | undefined
  /** Makes code that can call, and be called by, other images, for `CudaModule.link` to join. */
  readonly relocatable?: boolean | undefined
  /** The most registers that a thread may use. With fewer, more threads can run at once. */
  readonly maxRegisters?: number | undefined
  /** More options for the compiler, one to an element, such as `--fmad=false`. */
  readonly flags?: ReadonlyArray<string> | undefined
}

/** A compiled source. Its `image` is what `CudaModule.load` and `CudaModule.link` take. */
export type Compiled = (
  | {
      /** A cubin is machine code, and PTX is assembly language. */
      readonly kind: "cubin"
      /** The code: bytes for a cubin, and text for PTX. */
      readonly image: Uint8Array<ArrayBuffer>
    }
  | {
      /** A cubin is machine code, and PTX is assembly language. */
      readonly kind: "ptx"
      /** The code: bytes for a cubin, and text for PTX. */
      readonly image: string
    }
) & {
  /** What it was compiled for. */
  readonly architecture: Architecture
  /** The compiler's whole output. */
  readonly log: string
  /** The messages in `log`, one by one. */
  readonly warnings: ReadonlyArray<Diagnostic>
  /** The symbol for each of the `names` that were asked for. */
  readonly names: ReadonlyMap<string, string>
  /** Whether the compiler ran, or which cache answered. */
  readonly origin: "compiler" | "memory" | "disk"
}
