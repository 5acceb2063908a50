import { Option } from "effect"
import { CudaError, FallbackReason } from "effect-cuda"
import { describe, expect, it } from "vitest"
import { Status, type StatusName } from "../../src/errors/status.js"
import { toTagged } from "../../src/errors/tagged.js"
import { CallError } from "../../src/errors/thrown.js"

const codeOf = (error: unknown) => Option.getOrUndefined(FallbackReason.fromError(error))?.code
const message = "m"

describe("FallbackReason.fromError", () => {
  it.each<[StatusName, string, FallbackReason.Code | undefined]>([
    ["NO_DEVICE", "cuInit", "DeviceUnavailable"],
    ["DEVICE_UNAVAILABLE", "cuDevicePrimaryCtxRetain", "DeviceUnavailable"],
    ["STUB_LIBRARY", "cuInit", "DriverRuntimeFailure"],
    ["OUT_OF_MEMORY", "cuInit", "DriverRuntimeFailure"],
    ["ILLEGAL_ADDRESS", "cuEventQuery", "DriverRuntimeFailure"],
    ["CALL_REQUIRES_NEWER_DRIVER", "cuLibraryLoadData", "DriverRuntimeFailure"],
    ["NOT_SUPPORTED", "cuMemPoolCreate", "UnsupportedHardware"],
    ["STREAM_CAPTURE_UNSUPPORTED", "cuCtxSynchronize", undefined],
    ["OUT_OF_MEMORY", "cuMemAlloc_v2", undefined],
    ["INVALID_VALUE", "cuLaunchKernel", undefined]
  ])("maps %s from %s to %s", (status, call, code) =>
    expect(codeOf(toTagged(new CallError(call, Status[status])))).toBe(code)
  )

  it.each<[unknown, FallbackReason.Code | undefined]>([
    [new CudaError.LibraryMissing({ message, library: "cuda", tried: [] }), "DriverRuntimeFailure"],
    [new CudaError.LibraryMissing({ message, library: "nvrtc", tried: [] }), "KernelUnavailable"],
    [new CudaError.UnsupportedHardware({ message }), "UnsupportedHardware"],
    [new CudaError.ModuleLoadFailure({ message, log: "" }), "KernelUnavailable"],
    [new CudaError.SymbolNotFound({ message, symbol: "k", available: [] }), "KernelUnavailable"],
    [new CudaError.ResourceReleased({ message, resource: "buffer" }), undefined],
    [new CudaError.ContextNotCurrent({ message }), undefined],
    [new FallbackReason.FallbackReason({ code: "UnsupportedHardware", detail: message }), "UnsupportedHardware"],
    [{ _tag: "DeviceUnavailable", message }, undefined],
    [new Error(message), undefined],
    [null, undefined]
  ])("maps case %#", (error, code) => expect(codeOf(error)).toBe(code))

  it("masks the detail, and keeps the compiler's log whole", () => {
    const log = "/home/ada/k.cu(1): error\n".repeat(1000)
    const error = new CudaError.CompileFailure({ message: "/home/ada/k.cu did not compile", log, diagnostics: [] })
    expect(Option.getOrThrow(FallbackReason.fromError(error))).toMatchObject({
      code: "KernelUnavailable",
      detail: "<path> did not compile",
      message: "KernelUnavailable: <path> did not compile",
      log
    })
  })
})
