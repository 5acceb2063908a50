import { describe, expect, it } from "vitest"
import { driverCandidates } from "../../src/native/cuda/candidates.js"

const on = (platform: string, arch: string, env = {}) => driverCandidates({ platform, arch, env })

describe("where the driver is looked for", () => {
  it.each(["x64", "arm64"])("on Linux %s: the loader first, the unversioned name last, no toolkit", (arch) => {
    const candidates = on("linux", arch, { CUDA_HOME: "/opt/cuda" })
    expect(candidates[0]).toBe("libcuda.so.1")
    expect(candidates.at(-1)).toBe("libcuda.so")
    expect(candidates).toContain("/usr/local/nvidia/lib64/libcuda.so.1")
    expect(candidates.filter((path) => /stubs|\/opt\/cuda/.test(path))).toEqual([])
    expect(new Set(candidates).size).toBe(candidates.length)
  })

  it("takes WSL's driver before a Linux one", () => {
    expect(on("linux", "x64").slice(1, 3)).toEqual([
      "/usr/lib/wsl/lib/libcuda.so.1",
      "/usr/lib/x86_64-linux-gnu/libcuda.so.1"
    ])
  })

  it("keeps to the architecture's own directories", () => {
    expect(on("linux", "arm64")).toContain("/usr/lib/aarch64-linux-gnu/tegra/libcuda.so.1")
    expect(on("linux", "arm64").join()).not.toContain("x86_64")
    expect(on("linux", "x64").join()).not.toContain("aarch64")
  })

  it("looks only in the system directory on Windows", () => {
    expect(on("win32", "x64", { SystemRoot: "D:\\Win\\" })).toEqual(["D:\\Win\\System32\\nvcuda.dll"])
    expect(on("win32", "x64", { SystemRoot: "" })).toEqual(["C:\\Windows\\System32\\nvcuda.dll"])
  })

  it("has nowhere to look where CUDA does not run", () => {
    expect([on("darwin", "arm64"), on("linux", "ia32"), on("win32", "ia32")]).toEqual([[], [], []])
  })
})
