/**
 * Checks README.md and docs/*.md, or the pages named as arguments. Each TypeScript block must compile as a module of its
 * own against the package's exports, and each relative link must lead to a file, and to a heading if it names one.
 */
import { existsSync, readdirSync, readFileSync } from "node:fs"
import { dirname, join, relative, resolve } from "node:path"
import { Context } from "effect"
import ts from "typescript"

const root = resolve(import.meta.dirname, "..")

interface Block {
  readonly page: string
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
        blocks.push({ page, line: index + 1, language, only, lines: [] })
      } else if (marker?.startsWith(fence) === true && language === "") {
        fence = undefined
      } else {
        blocks.at(-1)?.lines.push(text)
      }
      return ""
    })
  return { blocks, prose }
}

const at = (page: string, line: number, message: string) => `${relative(process.cwd(), page)}:${line}: ${message}`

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

const linkFaults = (page: string): Array<string> =>
  parse(page).prose.flatMap((text, index) =>
    Array.from(text.replace(/`[^`]*`/g, "").matchAll(/(?:\]\(|^\[[^\]^]+\]: +)([^\s)]+)/g), ([, link = ""]) => link)
      .filter((link) => !resolves(page, link))
      .map((link) => at(page, index + 1, `the link to ${link} leads nowhere`))
  )

/** The project's options, with each of the package's exports mapped to its source, so that no build is needed. */
const compilerOptions = (): ts.CompilerOptions => {
  const read = (name: string): unknown => JSON.parse(readFileSync(join(root, name), "utf8"))
  const { exports, name } = read("package.json") as { name: string; exports: Record<string, string> }
  const paths = Object.entries(exports).map(([subpath, file]): [string, Array<string>] => [
    name + subpath.slice(1),
    [join(root, file.replace(/^\.\/dist\/(.*)\.js$/, "src/$1.ts"))]
  ])
  const { options } = ts.parseJsonConfigFileContent(read("tsconfig.json"), ts.sys, root)
  return { ...options, paths: Object.fromEntries(paths), moduleDetection: ts.ModuleDetectionKind.Force }
}

const typeFaults = (blocks: ReadonlyArray<Block>): Array<string> => {
  const files = new Map(blocks.map((block, index) => [join(root, `block-${index}.ts`).replaceAll("\\", "/"), block]))
  const options = compilerOptions()
  const host = ts.createCompilerHost(options)
  host.getCurrentDirectory = () => root
  host.readFile = (file) => files.get(file)?.lines.join("\n") ?? ts.sys.readFile(file)
  const program = ts.createProgram([...files.keys()], options, host)
  return [...files].flatMap(([name, block]) => {
    const file = program.getSourceFile(name)!
    return [...program.getSyntacticDiagnostics(file), ...program.getSemanticDiagnostics(file)].map((fault) => {
      const { line } = file.getLineAndCharacterOfPosition(fault.start ?? 0)
      return at(block.page, block.line + 1 + line, ts.flattenDiagnosticMessageText(fault.messageText, "\n"))
    })
  })
}

const named = process.argv.slice(2).map((page) => resolve(page))
const manual = () => readdirSync(join(root, "docs")).flatMap((name) => (name.endsWith(".md") ? `docs/${name}` : []))
const pages = named.length > 0 ? named : ["README.md", ...manual()].map((page) => join(root, page))
const present = pages.filter((page) => existsSync(page))
const installed = "GenericTag" in Context ? "effect3" : "effect4"
const blocks = present
  .flatMap((page) => parse(page).blocks)
  .filter(({ language, only = installed }) => /^(ts|typescript)$/.test(language) && only === installed)

const faults = [
  ...pages.filter((page) => !present.includes(page)).map((page) => at(page, 1, "there is no such page")),
  ...present.flatMap(linkFaults),
  ...typeFaults(blocks)
]
for (const fault of faults) console.error(fault)
console.log(`Pages: ${present.length}. TypeScript blocks: ${blocks.length}. Faults: ${faults.length}.`)
process.exitCode = faults.length === 0 ? 0 : 1
