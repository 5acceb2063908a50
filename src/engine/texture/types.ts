/** The types about arrays and textures that users see too. `CudaArray` and `Texture` export them. */

/** What each channel of a texel can be. */
export type ChannelType = "u8" | "i8" | "u16" | "i16" | "u32" | "i32" | "f16" | "f32"

/** How many values a texel has. The hardware has no texel of three, so pad RGB to four. */
export type Channels = 1 | 2 | 4

/** The size of an array, in texels. It has as many dimensions as it has sizes. */
export interface Shape {
  /** How many texels a row has. */
  readonly width: number
  /** How many rows there are. */
  readonly height?: number | undefined
  /** How many layers of rows there are. */
  readonly depth?: number | undefined
  /** How many values a texel has. The default is 1. */
  readonly channels?: Channels | undefined
}

/** A place or a size in an array, in texels. */
export type Point = readonly [x: number, y?: number, z?: number]

/** What a coordinate outside the texture reads: the nearest edge, `borderColor`, or the texture repeated or reflected. */
export type AddressMode = "clamp" | "border" | "wrap" | "mirror"

/** How a kernel's reads of a texture become values. */
export interface Sampling {
  /** `"linear"` blends the neighbouring texels, and needs values that are read as floats. The default is `"nearest"`. */
  readonly filter?: "nearest" | "linear" | undefined
  /** For all axes, or for each. The default is `"clamp"`. `"wrap"` and `"mirror"` need `normalizedCoordinates`. */
  readonly addressMode?: AddressMode | readonly [x: AddressMode, y?: AddressMode, z?: AddressMode] | undefined
  /** A value for each channel, as the kernel reads it. The default is zeros. */
  readonly borderColor?: ReadonlyArray<number> | undefined
  /** Whether coordinates run from 0 to 1 across the texture, and not from 0 to its size. */
  readonly normalizedCoordinates?: boolean | undefined
  /** Reads integers of 8 or 16 bits as floats from 0 to 1, or from -1 to 1 if they are signed. */
  readonly normalizedValues?: boolean | undefined
}

/** How a buffer is taken as texels. With no `width` and `height` it is one row, which only `tex1Dfetch` reads. */
export interface BufferLayout {
  /** How many values a texel has. The default is 1. */
  readonly channels?: Channels | undefined
  /** How many texels a row has. */
  readonly width?: number | undefined
  /** How many rows there are. */
  readonly height?: number | undefined
  /** From one row's start to the next, in elements. It must come to a multiple of 32 bytes. The default leaves no gap. */
  readonly pitch?: number | undefined
}
