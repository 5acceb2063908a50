/** Reads the manual, so that its tests run the text that a reader sees. */
import { readFileSync } from "node:fs"
import { join } from "node:path"
import { root } from "../package/process.js"

export interface Block {
  readonly language: string
  /** The words after the language, which a reader does not see. */
  readonly marks: ReadonlyArray<string>
  /** The name in "save this as `name`:", if that comes just before the block. */
  readonly file: string | undefined
  readonly text: string
}

export const pageText = (page: string, from = root): string => readFileSync(join(from, page), "utf8")

export const blocksIn = (markdown: string): Array<Block> =>
  Array.from(markdown.matchAll(/([^]*?)^```(.+)\n([^]*?)^```$/gm), ([, prose = "", info = "", text = ""]) => {
    const [language = "", ...marks] = info.split(" ")
    return { language, marks, file: /save this as `([^`]+)`:\s*$/i.exec(prose)?.[1], text }
  })
