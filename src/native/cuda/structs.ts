/**
 * Sizes and field offsets of the cuda.h structs that are packed by hand, on 64-bit little-endian hosts.
 * Keys are the C names, so a test can compare them with `sizeof` and `offsetof`.
 */
export const Struct = {
  CUlaunchConfig: {
    size: 56,
    at: {
      gridDimX: 0,
      gridDimY: 4,
      gridDimZ: 8,
      blockDimX: 12,
      blockDimY: 16,
      blockDimZ: 20,
      sharedMemBytes: 24,
      hStream: 32,
      attrs: 40,
      numAttrs: 48
    }
  },
  CUlaunchAttribute: { size: 72, at: { id: 0, value: 8 } },
  CUDA_MEMCPY2D: {
    size: 128,
    at: {
      srcMemoryType: 16,
      srcHost: 24,
      srcDevice: 32,
      srcPitch: 48,
      dstMemoryType: 72,
      dstHost: 80,
      dstDevice: 88,
      dstPitch: 104,
      WidthInBytes: 112,
      Height: 120
    }
  },
  CUDA_MEMCPY3D: {
    size: 200,
    at: {
      srcXInBytes: 0,
      srcY: 8,
      srcZ: 16,
      srcMemoryType: 32,
      srcHost: 40,
      srcDevice: 48,
      srcArray: 56,
      srcPitch: 72,
      srcHeight: 80,
      dstXInBytes: 88,
      dstY: 96,
      dstZ: 104,
      dstMemoryType: 120,
      dstHost: 128,
      dstDevice: 136,
      dstArray: 144,
      dstPitch: 160,
      dstHeight: 168,
      WidthInBytes: 176,
      Height: 184,
      Depth: 192
    }
  },
  CUDA_MEMSET_NODE_PARAMS: { size: 40, at: { dst: 0, pitch: 8, value: 16, elementSize: 20, width: 24, height: 32 } },
  CUDA_KERNEL_NODE_PARAMS_v2: {
    size: 72,
    at: { func: 0, gridDimX: 8, blockDimX: 20, sharedMemBytes: 32, kernelParams: 40 }
  },
  CUmemPoolProps: { size: 88, at: { allocType: 0, "location.type": 8, "location.id": 12 } },
  CUmemAccessDesc: { size: 12, at: { "location.type": 0, "location.id": 4, flags: 8 } },
  CUmemAllocationProp: { size: 32, at: { type: 0, "location.type": 8, "location.id": 12 } },
  CUgraphEdgeData: { size: 8, at: { from_port: 0, type: 2 } },
  CUdevResource: { size: 144, at: { type: 0, "sm.smCount": 96 } },
  CUDA_ARRAY3D_DESCRIPTOR: { size: 40, at: { Width: 0, Height: 8, Depth: 16, Format: 24, NumChannels: 28, Flags: 32 } },
  CUDA_RESOURCE_DESC: {
    size: 144,
    at: {
      resType: 0,
      "res.array.hArray": 8,
      "res.linear.devPtr": 8,
      "res.linear.format": 16,
      "res.linear.numChannels": 20,
      "res.linear.sizeInBytes": 24,
      "res.pitch2D.width": 24,
      "res.pitch2D.height": 32,
      "res.pitch2D.pitchInBytes": 40
    }
  },
  CUDA_TEXTURE_DESC: { size: 104, at: { addressMode: 0, filterMode: 12, flags: 16, borderColor: 40 } },
  CUipcMemHandle: { size: 64, at: {} },
  CUipcEventHandle: { size: 64, at: {} },
  CUtensorMap: { size: 128, at: {} },
  CUgraphExecUpdateResultInfo: { size: 24, at: { result: 0 } }
} as const

const TWO_32 = 2 ** 32

/** Writes a non-negative safe integer as 64 bits, without making a BigInt. */
export const writeU64 = (view: DataView, offset: number, value: number): void => {
  view.setUint32(offset, value >>> 0, true)
  view.setUint32(offset + 4, (value / TWO_32) >>> 0, true)
}

/** Reads 64 bits as a number, which is exact for addresses and sizes. */
export const readU64 = (view: DataView, offset: number): number =>
  view.getUint32(offset, true) + view.getUint32(offset + 4, true) * TWO_32
