import type { Host } from "../ffi/Descriptor.js"

const multiarch: Readonly<Record<string, ReadonlyArray<string>>> = {
  x64: ["/usr/lib/x86_64-linux-gnu"],
  // Jetson keeps the driver in a subdirectory, whose name depends on the release.
  arm64: ["/usr/lib/aarch64-linux-gnu", "/usr/lib/aarch64-linux-gnu/nvidia", "/usr/lib/aarch64-linux-gnu/tegra"]
}

/** Where libcuda may be, best first. A bare name is found by the system's loader. Empty where CUDA does not run. */
export const driverCandidates = ({ arch, env, platform }: Host): ReadonlyArray<string> => {
  const system = multiarch[arch]
  if (system === undefined) return []
  if (platform === "win32") {
    // A bare name would also find a file of that name in the working directory.
    const root = env["SystemRoot"] || env["windir"] || "C:\\Windows"
    return [`${root.replace(/[\\/]+$/, "")}\\System32\\nvcuda.dll`]
  }
  if (platform !== "linux") return []
  const directories = [
    // Under WSL only this copy reaches the GPU, even if a Linux driver is installed too.
    "/usr/lib/wsl/lib",
    ...system,
    "/usr/lib64",
    "/usr/lib",
    // Where container runtimes and Kubernetes mount the host's driver.
    "/usr/local/nvidia/lib64",
    "/usr/local/nvidia/lib",
    // NixOS.
    "/run/opengl-driver/lib"
  ]
  // The unversioned name is last because it is usually a toolkit's stub.
  return ["libcuda.so.1", ...directories.map((directory) => `${directory}/libcuda.so.1`), "libcuda.so"]
}
