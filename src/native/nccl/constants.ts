/** The values and the one struct of nccl.h that this package uses. */

export const ID_BYTES = 128

/** 2.18.0, as `ncclGetVersion` gives it. */
export const OLDEST_VERSION = 21_800

/** 2.8.4 is 2804, and 2.9.6 is 20906. */
export const decodeVersion = (code: number): { readonly major: number; readonly minor: number } => {
  const perMajor = code < 10_000 ? 1000 : 10_000
  return { major: Math.floor(code / perMajor), minor: Math.floor((code % perMajor) / 100) }
}

export const DataType = { i8: 0, u8: 1, i32: 2, u32: 3, i64: 4, u64: 5, f16: 6, f32: 7, f64: 8, bf16: 9 } as const

/**
 * The element types that NCCL can compute with.
 *
 * @useDeclaredType
 */
export type NumberType = keyof typeof DataType

export const ReduceOp = { sum: 0, product: 1, max: 2, min: 3, mean: 4 } as const

/**
 * How the ranks' elements are combined.
 *
 * @useDeclaredType
 */
export type Op = keyof typeof ReduceOp

/** `ncclConfig_t` as it is in `OLDEST_VERSION`. A newer NCCL reads the size, and gives its later fields their defaults. */
export const Config = {
  size: 48,
  at: { size: 0, magic: 8, version: 12, blocking: 16, cgaClusterSize: 20, minCTAs: 24, maxCTAs: 28, splitShare: 40 }
} as const

const CONFIG_MAGIC = 0xcafe_beef
const UNSET = -(2 ** 31)

/** The settings of a communicator whose calls never wait for another rank. */
export const nonBlockingConfig = (): Uint8Array => {
  const { at, size } = Config
  const view = new DataView(new ArrayBuffer(size))
  view.setUint32(at.size, size, true)
  view.setUint32(at.magic, CONFIG_MAGIC, true)
  view.setUint32(at.version, OLDEST_VERSION, true)
  view.setInt32(at.blocking, 0, true)
  for (const offset of [at.cgaClusterSize, at.minCTAs, at.maxCTAs, at.splitShare]) view.setInt32(offset, UNSET, true)
  return new Uint8Array(view.buffer)
}
