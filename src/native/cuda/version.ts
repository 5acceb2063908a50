/** Versions of CUDA, as the driver and NVRTC report them. */

export interface Version {
  readonly major: number
  readonly minor: number
}

/** The oldest driver, and the oldest NVRTC, that this package works with. */
export const OLDEST_CUDA: Version = { major: 12, minor: 0 }

/** From the number that `cuDriverGetVersion` gives: 12040 is 12.4. */
export const decodeVersion = (version: number): Version => ({
  major: Math.floor(version / 1000),
  minor: Math.floor((version % 1000) / 10)
})

export const showVersion = ({ major, minor }: Version): string => `${major}.${minor}`

export const isOlder = (version: Version, than: Version): boolean =>
  version.major === than.major ? version.minor < than.minor : version.major < than.major
