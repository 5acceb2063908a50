/** The checks against what NVIDIA's own tools produce. */
import { execFileSync } from "node:child_process"
import { readFileSync } from "node:fs"
import { expect, it } from "vitest"
import { inspectImage, prepareImage } from "../../src/compiler/image/index.js"
import { scratch } from "../support/nvrtc.js"
import { describeWith, findInToolkit } from "../support/toolkit.js"
import { checkMutants } from "./mutate.js"

const source = `
struct __align__(16) Block { char bytes[32]; };
struct Large { char bytes[5000]; };
__device__ int table[1 << 20];
__noinline__ __device__ int pick(int i) { return table[i]; }
extern "C" __global__ void mixed(char a, double b, short c, Block d, float* e) {
  __shared__ float tile[12000];
  tile[threadIdx.x] = a + b + c + d.bytes[3];
  __syncthreads();
  *e = tile[pick(c)];
}
extern "C" __global__ void large(int a, Large b, char* out) { *out = b.bytes[a]; }
`

const layouts = { mixed: "0+1 8+8 16+2 32+32 64+8", large: "0+4 4+5000 5008+8" }

describeWith("images from nvcc", { nvcc: findInToolkit("bin/nvcc") }, ({ nvcc }) => {
  it.each([
    ["-cubin -arch=sm_75", 75, false],
    ["-cubin -arch=sm_90 -G", 90, false],
    ["-cubin -arch=sm_90 -rdc=true", 90, false],
    ["-fatbin -arch=sm_90 --no-compress", 90, true],
    ["-fatbin -arch=sm_80 -Xfatbin=-compress-all,--compress-mode=speed", 80, true]
  ])("are read whole, and survive mutation: %s", async (flags, architecture, hasPtx) => {
    const path = scratch({ "k.cu": source })
    execFileSync(nvcc, [...flags.split(" "), "k.cu", "-o", "k.out"], { cwd: path() })
    const bytes = readFileSync(path("k.out"))

    const info = inspectImage(bytes)
    const found = info.kernels.map(({ name, params }) => [name, params?.map((p) => `${p.offset}+${p.size}`).join(" ")])
    expect(Object.fromEntries(found)).toEqual(layouts)
    expect(info).toMatchObject({ byteLength: bytes.length, architectures: [architecture] })
    expect(info.ptx?.includes(".entry mixed") ?? false).toBe(hasPtx)
    await expect(prepareImage(bytes.subarray(0, -1))).rejects.toThrow(/truncated/)
    await checkMutants(bytes, architecture, 500)
  })
})
