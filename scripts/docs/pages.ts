/** The links and the TypeScript blocks of a Markdown page. */
import { existsSync, readFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { Context } from "effect"
import { at, root } from "./project.js"
import type { Snippet } from "./typeFaults.js"

interface Block {
  /** The line of the opening fence. */
  readonly line: number
  readonly language: string
  /** `effect3` or `effect4`, for a block that is about one version. */
  readonly only: string | undefined
  readonly lines: Array<string>
}

/** A page's fenced blocks, and its other lines at their own indexes. */
const parse = (page: string) => {
  const blocks: Array<Block> = []
  let fence: string | undefined
  const prose = readFileSync(page, "utf8")
    .split(/\r?\n/)
    .map((text, index) => {
      const [, marker, language = "", only] = /^\s*(`{3,}|~{3,})\s*([\w+-]*)(?: (effect[34]))?/.exec(text) ?? []
      if (fence === undefined) {
        if (marker === undefined) return text
        fence = marker
        blocks.push({ line: index + 1, language, only, lines: [] })
      } else if (marker?.startsWith(fence) === true && language === "") {
        fence = undefined
      } else {
        blocks.at(-1)?.lines.push(text)
      }
      return ""
    })
  return { blocks, prose }
}

/** The anchors that GitHub gives a page's headings. A repeated one is numbered. */
const anchorsOf = (page: string): Array<string> =>
  parse(page)
    .prose.flatMap((text) => /^#+ +(.*)/.exec(text)?.[1]?.trim().toLowerCase() ?? [])
    .map((heading) => heading.replace(/[^\p{L}\p{N}_ -]/gu, "").replaceAll(" ", "-"))
    .map((anchor, index, all) => {
      const earlier = all.slice(0, index).filter((other) => other === anchor).length
      return earlier === 0 ? anchor : `${anchor}-${earlier}`
    })

const resolves = (page: string, link: string): boolean => {
  if (/^[a-z][a-z+]*:/i.test(link)) return true
  const [path = "", anchor] = link.split("#").map(decodeURIComponent)
  const file = path === "" ? page : join(path.startsWith("/") ? root : dirname(page), path)
  return existsSync(file) && (anchor === undefined || !file.endsWith(".md") || anchorsOf(file).includes(anchor))
}

export const linkFaults = (page: string): Array<string> =>
  parse(page).prose.flatMap((text, index) =>
    Array.from(text.replace(/`[^`]*`/g, "").matchAll(/(?:\]\(|^\[[^\]^]+\]: +)([^\s)]+)/g), ([, link = ""]) => link)
      .filter((link) => !resolves(page, link))
      .map((link) => at(page, index + 1, `the link to ${link} leads nowhere`))
  )

const installed = "GenericTag" in Context ? "effect3" : "effect4"

/** The TypeScript blocks that are meant for the installed Effect. Each is a module of its own. */
export const blocksOf = (page: string): Array<Snippet> =>
  parse(page)
    .blocks.filter(({ language, only = installed }) => /^(ts|typescript)$/.test(language) && only === installed)
    .map(({ line, lines }) => ({ file: page, firstLine: line + 1, text: lines.join("\n") }))
