/** Turns what went wrong in a compile into errors that say what to do next. */
import { LibraryLoadError } from "../../driver/Backend.js"
import type { Ended, Job, Outcome } from "../../driver/nvrtc/protocol.js"
import { SourceError } from "../../driver/nvrtc/sourceText.js"
import {
  CompileFailure,
  type Diagnostic,
  InvalidArgument,
  LibraryMissing,
  UnsupportedHardware
} from "../../errors/CudaError.js"
import { ArgumentError } from "../../errors/thrown.js"
import type { CompileError } from "../Compiler.js"
import { parseDiagnostics } from "./diagnostics.js"

const NvrtcResult = { invalidOption: 5, builtinsMissing: 7 } as const

const install =
  "Install it with `conda install -c conda-forge cuda-nvrtc cuda-cudart-dev cuda-crt`, with `pip install nvidia-cuda-nvrtc` (`nvidia-cuda-nvrtc-cu12` for CUDA 12) or with the CUDA Toolkit. If it is somewhere unusual, set EFFECT_CUDA_NVRTC to the library or its folder."

/** A failure before the compiler ran, so there is no log. */
export const sourceFailure = (file: string, message: string, line?: number): CompileFailure =>
  new CompileFailure({ message, log: "", diagnostics: [{ severity: "error", file, line, message }] })

/** The error for something that the plain layers threw, or `undefined` if it is a defect. */
export const fromThrown = (thrown: unknown): CompileError | undefined => {
  if (thrown instanceof ArgumentError) {
    return new InvalidArgument({ argument: thrown.argument, message: `${thrown.message}.` })
  }
  if (thrown instanceof SourceError) return sourceFailure(thrown.file, thrown.message, thrown.line)
  if (!(thrown instanceof LibraryLoadError)) return undefined
  const { tried } = thrown
  const detail = tried.length === 0 ? "" : ` (${thrown.message})`
  return new LibraryMissing({
    library: "nvrtc",
    tried,
    message: `NVRTC 12 or later could not be loaded${detail}. ${install}`
  })
}

const hints: ReadonlyArray<readonly [RegExp, string]> = [
  [
    /open source file "(cuda_|cooperative_groups|cuda\/|nv\/|crt\/|cub\/|mma\.h|vector_types)/,
    "The toolkit's headers were not found. Install those of NVRTC's version (conda: cuda-cudart-dev and cuda-crt; pip: nvidia-cuda-runtime, nvidia-cuda-cccl and nvidia-cuda-crt), or add their folder to `includePaths`."
  ],
  [
    /open source file "(std\w+\.h|(math|string|assert|float|limits)\.h|[a-z_]+)"/,
    "NVRTC has no host headers. Remove the include (printf, assert and the math functions are built in), or use its <cuda/std/...> counterpart."
  ],
  [/open source file/, "Add the header's folder to `includePaths`, or give its text in `headers`."],
  [/host functions are not allowed/, "Remove the host code, or put it inside `#ifndef __CUDACC_RTC__`."],
  [/Unresolved extern/, "Compile with `relocatable: true`, and pass the images to CudaModule.link."],
  [
    /name expression/i,
    "Each name must denote one `__global__` function or `__device__` variable of the source, with all its template arguments."
  ]
]

const SHOWN = 5

const show = ({ file, line, message }: Diagnostic) =>
  `\n  ${file === undefined ? "" : `${file}:${line}: `}${message.length > 500 ? `${message.slice(0, 500)}...` : message}`

const didNotCompile = (fileName: string, log: string, statusName: string): CompileFailure => {
  const diagnostics = parseDiagnostics(log)
  const errors = diagnostics.filter(({ severity }) => severity === "error")
  const shown = errors.length === 0 ? ` ${statusName}` : errors.slice(0, SHOWN).map(show).join("")
  const more = errors.length > SHOWN ? `\n  and ${errors.length - SHOWN} more` : ""
  // A bad name is worth a hint only when the source itself is sound.
  const first = errors[0]?.file === undefined ? errors : errors.slice(0, 1)
  const hint = hints.find(([pattern]) => first.some(({ message }) => pattern.test(message)))?.[1]
  const advice = hint ?? "Correct the source; the error's `log` has the compiler's whole output."
  return new CompileFailure({ message: `${fileName} did not compile:${shown}${more}\n${advice}`, log, diagnostics })
}

const unsupported = ({ target }: Job, supported: ReadonlyArray<number>): CompileError => {
  const known = `This NVRTC compiles for ${supported.join(", ")}`
  return typeof target === "string"
    ? new InvalidArgument({
        argument: "architecture",
        message: `${known}, not for ${target}. Choose one of those, or use another version of NVRTC.`
      })
    : new UnsupportedHardware({
        message: `${known}, and the device is sm_${target.device}. Install an older NVRTC (12 goes back to sm_50), and name it in EFFECT_CUDA_NVRTC.`
      })
}

export const fromOutcome = (
  job: Job,
  library: string,
  outcome: Exclude<Outcome, { type: "compiled" }> | Ended
): CompileError => {
  if (outcome.type === "unsupported") return unsupported(job, outcome.supported)
  if (outcome.type === "ended") {
    return sourceFailure(
      job.fileName,
      `The compiler's process ended while compiling ${job.fileName} (${outcome.reason}). It may have run out of memory or stack: simplify deeply nested code and large unrolled loops, and try again.`
    )
  }
  const reason = outcome.log.trim().replace(/^nvrtc: error: /, "")
  switch (outcome.status) {
    case NvrtcResult.invalidOption:
      return new InvalidArgument({
        argument: /gpu-architecture/.test(reason) ? "architecture" : "flags",
        message: `NVRTC refused an option: ${reason}. Check it against the manual for this version of NVRTC.`
      })
    case NvrtcResult.builtinsMissing:
      return new LibraryMissing({
        library: "nvrtc",
        tried: [{ path: library, reason }],
        message: `${library} needs the nvrtc-builtins library of the same version beside it. ${install}`
      })
    default:
      return didNotCompile(job.fileName, outcome.log, outcome.statusName)
  }
}
