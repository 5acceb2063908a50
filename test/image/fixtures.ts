/** Small images built by hand, so that the checks are tested where there is no toolkit. */

export const ptx = `// Stores a number.
.version 8.0
.target sm_75
.address_size 64

/* .entry inComment() */
.visible .entry store(.param .u64 out, .param .u32 value)
{
  .reg .b32 %r<2>;
  .reg .b64 %rd<3>;
  ld.param.u64 %rd1, [out];
  ld.param.u32 %r1, [value];
  cvta.to.global.u64 %rd2, %rd1;
  st.global.u32 [%rd2], %r1;
  ret;
}
`

const utf16 = (text: string) => Buffer.from(`\ufeff${text}`, "utf16le")

const inside = (text: string) => {
  const bytes = Buffer.from(`garbage${text}garbage`)
  return new DataView(bytes.buffer, bytes.byteOffset + 7, bytes.length - 14)
}

/** The forms that one text arrives in. */
export const forms: Readonly<Record<string, (text: string) => string | ArrayBuffer | ArrayBufferView>> = {
  "a string": (text) => text,
  "a string with a byte order mark": (text) => `\ufeff${text}`,
  "a string with a trailing NUL": (text) => `${text}\0`,
  "CRLF line ends": (text) => text.replaceAll("\n", "\r\n"),
  "CR line ends": (text) => text.replaceAll("\n", "\r"),
  "a Buffer": (text) => Buffer.from(text),
  "an ArrayBuffer": (text) => new Uint8Array(Buffer.from(text)).buffer,
  "bytes with trailing NULs": (text) => Buffer.from(`${text}\0\0\0`),
  "UTF-8 with a byte order mark": (text) => Buffer.from(`\ufeff${text}`),
  "UTF-16LE with CRLF": (text) => utf16(text.replaceAll("\n", "\r\n")),
  "UTF-16BE": (text) => utf16(text).swap16(),
  "a view into a larger buffer": inside
}

/** Little-endian fields, given as a width in bytes and a value. */
const pack = (...fields: Array<readonly [width: number, value: number]>): Buffer =>
  Buffer.concat(
    fields.map(([width, value]) => {
      const field = Buffer.alloc(width)
      field.writeUIntLE(value, 0, Math.min(width, 6))
      return field
    })
  )

const param = (ordinal: number, offset: number, size: number) =>
  pack([1, 4], [1, 0x17], [2, 12], [4, 0], [2, ordinal], [2, offset], [4, (size << 18) | 0x1f000])

/** A cubin with the tables of one kernel, `store(u64, u32)`, and no code. */
export const cubin = ({ abi = 8, architecture = 90, machine = 190, type = 2 } = {}): Buffer => {
  const names = "\0.strtab\0.symtab\0.nv.info.store\0store\0"
  const symbol = pack([4, names.lastIndexOf("store")], [1, 0x12], [1, 0x10], [2, 1], [16, 0])
  const sections = [
    { name: ".strtab", type: 3, body: Buffer.from(names) },
    { name: ".symtab", type: 2, body: Buffer.concat([Buffer.alloc(24), symbol]) },
    { name: ".nv.info.store", type: 0x70000000, body: Buffer.concat([param(1, 8, 4), param(0, 0, 8)]) }
  ]
  let offset = 64
  const table = sections.map(({ body, name, type }) => {
    offset += body.length
    return pack([4, names.indexOf(name)], [4, type], [16, 0], [8, offset - body.length], [8, body.length], [24, 1])
  })
  const identity = pack([4, 0x464c457f], [1, 2], [1, 1], [2, 1], [8, abi], [2, type], [2, machine], [4, 1])
  const flags = abi >= 8 ? architecture << 8 : architecture
  const layout = pack([16, 0], [8, offset], [4, flags], [2, 64], [2, 56], [2, 0], [2, 64], [2, 4], [2, 1])
  return Buffer.concat([identity, layout, ...sections.map(({ body }) => body), Buffer.alloc(64), ...table])
}

/** One run of literals, which is a valid LZ4 block. */
const lz4 = (bytes: Buffer) => {
  const extra = bytes.length - 15
  return Buffer.concat([Buffer.of(0xf0), Buffer.alloc(Math.floor(extra / 255), 255), Buffer.of(extra % 255), bytes])
}

const entry = (kind: number, architecture: number, contents: Buffer, compress: boolean) => {
  const body = compress ? lz4(contents) : contents
  const sizes = pack([2, kind], [2, 0x101], [4, 64], [8, body.length], [4, compress ? body.length : 0], [8, 0])
  const facts = pack([4, architecture], [8, 0], [16, compress ? 0x2011 : 0x11], [8, compress ? contents.length : 0])
  return Buffer.concat([sizes, facts, body])
}

/** A fatbin of the cubin above and the PTX. */
export const fatbin = (compress = false): Buffer => {
  const entries = Buffer.concat([entry(2, 90, cubin(), compress), entry(1, 75, Buffer.from(`${ptx}\0`), compress)])
  return Buffer.concat([pack([4, 0xba55ed50], [2, 1], [2, 16], [8, entries.length]), entries])
}
