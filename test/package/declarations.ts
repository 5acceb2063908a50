/** The installed package as an application's compiler sees it. */
import { relative } from "node:path"
import ts from "typescript"

/** Compiles the files in place. Unlike most applications, it checks the package's declarations too. */
export const compile = (files: ReadonlyArray<string>, installed: string) => {
  const program = ts.createProgram(files, {
    target: ts.ScriptTarget.ES2022,
    module: ts.ModuleKind.NodeNext,
    strict: true,
    types: []
  })
  program.emit()
  const all = program.getSourceFiles()
  const declarations = all.filter(({ fileName }) => fileName.startsWith(`${installed}/`))
  const nameOf = ({ fileName }: ts.SourceFile) => relative(installed, fileName)
  // The base class that `Data.TaggedError` makes has an `any` of Effect's in a constraint, where no user meets it.
  const isErrorBase = (node: ts.Node) =>
    ts.isVariableDeclaration(node) && ts.isIdentifier(node.name) && node.name.text.endsWith("_base")
  const hasAny = (node: ts.Node): boolean =>
    node.kind === ts.SyntaxKind.AnyKeyword || (!isErrorBase(node) && ts.forEachChild(node, hasAny) === true)
  return {
    errors: [...all.filter(({ fileName }) => files.includes(fileName)), ...declarations].flatMap((file) =>
      program
        .getSemanticDiagnostics(file)
        .map(({ messageText }) => `${nameOf(file)}: ${ts.flattenDiagnosticMessageText(messageText, "\n")}`)
    ),
    reached: declarations.map(nameOf),
    withAny: declarations.filter(hasAny).map(nameOf),
    reachesKoffi: all.some(({ fileName }) => fileName.includes("/koffi/"))
  }
}

/** What stops a library from emitting declarations for this file, such as a type that it has no way to name. */
export const errorsInEmitting = (file: string) => {
  const program = ts.createProgram([file], {
    target: ts.ScriptTarget.ESNext,
    module: ts.ModuleKind.NodeNext,
    strict: true,
    declaration: true,
    types: []
  })
  return ts
    .getPreEmitDiagnostics(program, program.getSourceFile(file))
    .map(({ messageText }) => ts.flattenDiagnosticMessageText(messageText, "\n"))
}
