/** Compiles pieces of TypeScript against the package's exports, all in one program. */
import { join } from "node:path"
import ts from "typescript"
import { at, compilerOptions, root } from "./project.js"

/** A module whose lines stand, one for one, in a page or a comment. */
export interface Snippet {
  readonly file: string
  /** The line of the file that has the first line of the text. */
  readonly firstLine: number
  readonly text: string
}

export const typeFaults = (snippets: ReadonlyArray<Snippet>): Array<string> => {
  const nameOf = (index: number) => join(root, `block-${index}.ts`).replaceAll("\\", "/")
  const modules = new Map(snippets.map((snippet, index) => [nameOf(index), snippet]))
  const options = compilerOptions()
  const host = ts.createCompilerHost(options)
  host.getCurrentDirectory = () => root
  host.readFile = (file) => modules.get(file)?.text ?? ts.sys.readFile(file)
  const program = ts.createProgram([...modules.keys()], options, host)
  return [...modules].flatMap(([name, { file, firstLine }]) => {
    const module = program.getSourceFile(name)!
    return [...program.getSyntacticDiagnostics(module), ...program.getSemanticDiagnostics(module)].map((fault) => {
      const { line } = module.getLineAndCharacterOfPosition(fault.start ?? 0)
      return at(file, firstLine + line, ts.flattenDiagnosticMessageText(fault.messageText, "\n"))
    })
  })
}
