/** The public API of a built package, one fact to a line, so that an addition leaves every other line as it was. */
import { readFileSync } from "node:fs"
import { join } from "node:path"
import ts from "typescript"
import { isForeign, ownProperties, TypeDescriber } from "./describeType.js"

interface Manifest {
  readonly exports: Readonly<Record<string, string>>
  readonly bin: Readonly<Record<string, string>>
}

const options: ts.CompilerOptions = {
  target: ts.ScriptTarget.ES2022,
  module: ts.ModuleKind.NodeNext,
  strict: true,
  exactOptionalPropertyTypes: true,
  types: []
}

/** Every export of a module by its dotted name, through any namespaces that the module exports. */
function* exportsOf(checker: ts.TypeChecker, module: ts.Symbol, prefix: string): Generator<[string, ts.Symbol]> {
  for (const exported of checker.getExportsOfModule(module)) {
    const symbol = exported.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(exported) : exported
    if (symbol.flags & ts.SymbolFlags.Module) yield* exportsOf(checker, symbol, `${prefix}${exported.name}.`)
    else yield [prefix + exported.name, symbol]
  }
}

/** The members of a union of names. Such a union gets a line for each, so that it can grow. */
const namesIn = (type: ts.Type): ReadonlyArray<ts.Type> | undefined => {
  if (!type.isUnion()) return undefined
  return type.types.filter((member) => member.isStringLiteral()).length > 1 ? type.types : undefined
}

function* objectLines(
  checker: ts.TypeChecker,
  describe: TypeDescriber,
  head: string,
  type: ts.Type
): Generator<string> {
  const properties = ownProperties(type)
  const lists = properties.flatMap((property) => {
    const names = namesIn(checker.getTypeOfSymbol(property))
    return names === undefined ? [] : [{ label: describe.label(property), names }]
  })
  for (const { label, names } of lists) for (const name of names) yield `${head} { ${label} | ${describe.type(name)} }`
  for (const member of describe.members(type)) {
    if (!lists.some(({ label }) => member.startsWith(`${label}: `))) yield `${head} { ${member} }`
  }
  // A program that builds one of these breaks if it gains a required property, so they share a line.
  const required = properties
    .filter(({ flags }) => !(flags & ts.SymbolFlags.Optional))
    .map((one) => describe.label(one))
  if (properties.length > 0) yield `${head} requires ${required.sort().join(", ") || "nothing"}`
}

function* linesOf(
  checker: ts.TypeChecker,
  describe: TypeDescriber,
  name: string,
  symbol: ts.Symbol
): Generator<string> {
  if (symbol.flags & ts.SymbolFlags.Value) {
    const type = checker.getTypeOfSymbol(symbol)
    const overloads = type.getCallSignatures().length > 0 && !isForeign(type.symbol) ? describe.members(type) : []
    if (symbol.flags & ts.SymbolFlags.Class) yield* describe.members(type).map((member) => `${name}: ${member}`)
    else if (overloads.length > 0)
      yield* [...overloads, ...describe.shorterCalls(type)].map((overload) => `${name}: ${overload}`)
    else yield `${name}: ${describe.type(type)}`
  }
  if (!(symbol.flags & ts.SymbolFlags.Type)) return

  const type = checker.getDeclaredTypeOfSymbol(symbol)
  const declared = ts.getEffectiveTypeParameterDeclarations(symbol.declarations!.find(isTypeDeclaration)!)
  const parameters = declared.map((node) => checker.getTypeAtLocation(node) as ts.TypeParameter)
  const head = `type ${name}${describe.typeParameters(parameters)}`
  if (type.isClassOrInterface()) {
    for (const base of checker.getBaseTypes(type)) yield `${head} extends ${describe.type(base)}`
    yield* objectLines(checker, describe, head, type)
  } else {
    yield* (
      namesIn(type)?.map((member) => `${head} | ${describe.type(member)}`) ?? [`${head} = ${describe.definition(type)}`]
    )
  }
}

const isTypeDeclaration = (node: ts.Node) =>
  ts.isInterfaceDeclaration(node) || ts.isTypeAliasDeclaration(node) || ts.isClassDeclaration(node)

/** `folder` holds the package's manifest and its dist/. Its types are read with the Effect that is installed there. */
export const listApi = (folder: string): Array<string> => {
  const { bin, exports } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8")) as Manifest
  const barrels = [".", "./testing"].map((subpath) => join(folder, exports[subpath]!.replace(/\.js$/, ".d.ts")))
  const program = ts.createProgram(barrels, options)
  const checker = program.getTypeChecker()
  const exported = barrels.flatMap((file) => {
    const source = program.getSourceFile(file)
    if (source === undefined) throw new Error(`${file} does not exist. Run \`npm run build\` first.`)
    return Array.from(exportsOf(checker, checker.getSymbolAtLocation(source)!, ""))
  })
  // The errors stand in most lines, and their names are unique without their module's.
  const publicNames = new Map(exported.map(([name, symbol]) => [symbol, name.replace(/^CudaError\./, "")]))
  const describe = new TypeDescriber(checker, publicNames)
  exported.sort(([a], [b]) => (a < b ? -1 : 1))
  return [
    ...Object.keys(exports).map((subpath) => `import effect-cuda${subpath.slice(1)}`),
    ...Object.keys(bin).map((command) => `command ${command}`),
    ...exported.flatMap(([name, symbol]) => Array.from(linesOf(checker, describe, name, symbol)))
  ]
}
