/** What the checks of the documentation share. */
import { readFileSync } from "node:fs"
import { join, relative, resolve } from "node:path"
import ts from "typescript"

export const root = resolve(import.meta.dirname, "../..")

/** A fault, as editors and terminals link to it. */
export const at = (file: string, line: number, message: string) =>
  `${relative(process.cwd(), file)}:${line}: ${message}`

/** The project's options, with each of the package's exports mapped to its source, so that no build is needed. */
export const compilerOptions = (): ts.CompilerOptions => {
  const read = (name: string): unknown => JSON.parse(readFileSync(join(root, name), "utf8"))
  const { exports, name } = read("package.json") as { name: string; exports: Record<string, string> }
  const paths = Object.entries(exports).map(([subpath, file]): [string, Array<string>] => [
    name + subpath.slice(1),
    [join(root, file.replace(/^\.\/dist\/(.*)\.js$/, "src/$1.ts"))]
  ])
  const { options } = ts.parseJsonConfigFileContent(read("tsconfig.json"), ts.sys, root)
  return { ...options, paths: Object.fromEntries(paths), moduleDetection: ts.ModuleDetectionKind.Force }
}
