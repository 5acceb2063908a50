/** The modules that some barrels export, with everything in them that a user reads a comment on. */
import ts from "typescript"
import { isForeign, ownProperties } from "../api/describeType.js"
import { localAliasesIn } from "./localAliases.js"
import { compilerOptions } from "./project.js"

/** A module, an export or a field. */
export interface Item {
  /** Such as `Kernel`, `Kernel.launch` or `Kernel.LaunchConfig.grid`. */
  readonly name: string
  readonly file: string
  /** Where its comment starts or, with none, the item itself. */
  readonly line: number
  /** As it is written, with its stars. */
  readonly comment: string | undefined
}

export interface Export extends Item {
  /** The private aliases that stand for its errors or requirements. */
  readonly localAliases: ReadonlyArray<string>
}

export interface PublicModule extends Item {
  readonly exports: ReadonlyArray<Export>
  /** Those of its types, and of the options that its functions describe in place. */
  readonly fields: ReadonlyArray<Item>
  /** The names of its functions, effects and Layers. */
  readonly functions: ReadonlyArray<string>
}

const itemAt = (name: string, source: ts.SourceFile, position: number, comment?: string): Item => ({
  name,
  file: source.fileName,
  line: source.getLineAndCharacterOfPosition(position).line + 1,
  comment
})

const itemOf = (name: string, node: ts.Node): Item => {
  const comment = ts.getJSDocCommentsAndTags(node).findLast(ts.isJSDoc)
  return itemAt(name, node.getSourceFile(), (comment ?? node).getStart(), comment?.getText())
}

const membersOf = (type: ts.Type): ReadonlyArray<ts.Type> =>
  type.isUnionOrIntersection() ? type.types.flatMap(membersOf) : [type]

/** A tag explains itself, a symbol only carries a type, and the build strips what is internal. */
const needsComment = (field: ts.PropertySignature): boolean =>
  field.name.getText() !== "_tag" &&
  !ts.isComputedPropertyName(field.name) &&
  !ts.getJSDocTags(field).some(({ tagName }) => tagName.text === "internal")

/** The declarations of the fields that a user of the symbol gives or reads. */
const fieldsOf = (checker: ts.TypeChecker, symbol: ts.Symbol): Array<ts.PropertySignature> => {
  const declared = symbol.flags & ts.SymbolFlags.Type ? [checker.getDeclaredTypeOfSymbol(symbol)] : []
  const signatures = symbol.flags & ts.SymbolFlags.Value ? checker.getTypeOfSymbol(symbol).getCallSignatures() : []
  const taken = signatures.flatMap(({ parameters }) => parameters.map((one) => checker.getTypeOfSymbol(one)))
  return [...declared, ...taken]
    .flatMap(membersOf)
    .flatMap(ownProperties)
    .flatMap(({ declarations = [] }) => declarations.filter(ts.isPropertySignature))
    .filter(needsComment)
}

const isFunction = (checker: ts.TypeChecker, symbol: ts.Symbol): boolean => {
  if (!(symbol.flags & (ts.SymbolFlags.Variable | ts.SymbolFlags.Function))) return false
  const type = checker.getTypeOfSymbol(symbol)
  if (type.symbol !== undefined && isForeign(type.symbol)) return ["Effect", "Layer"].includes(type.symbol.name)
  return type.getCallSignatures().length > 0
}

const resolved = (checker: ts.TypeChecker, symbol: ts.Symbol) =>
  symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol

/** A field that several exports share is listed once, with the first. */
const describeModule = (checker: ts.TypeChecker, namespace: ts.Symbol, listed: Set<ts.Node>): PublicModule => {
  const module = resolved(checker, namespace)
  const exports: Array<Export> = []
  const fields: Array<Item> = []
  const functions: Array<string> = []
  for (const exported of checker.getExportsOfModule(module)) {
    const name = `${namespace.name}.${exported.name}`
    const symbol = resolved(checker, exported)
    // A service has two declarations: its type and its key.
    for (const declaration of symbol.declarations ?? []) {
      exports.push({ ...itemOf(name, declaration), localAliases: localAliasesIn(checker, declaration) })
    }
    if (isFunction(checker, symbol)) functions.push(name)
    for (const field of fieldsOf(checker, symbol)) {
      if (!listed.has(field)) fields.push(itemOf(`${name}.${field.name.getText()}`, field))
      listed.add(field)
    }
  }
  const source = module.valueDeclaration!.getSourceFile()
  const header = /^\/\*\*[^]*?\*\//.exec(source.text)?.[0]
  return { ...itemAt(namespace.name, source, 0, header), exports, fields, functions }
}

export const publicModules = (barrels: ReadonlyArray<string>): Array<PublicModule> => {
  const program = ts.createProgram(barrels, compilerOptions())
  const checker = program.getTypeChecker()
  const listed = new Set<ts.Node>()
  return barrels
    .flatMap((barrel) => checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(barrel)!)!))
    .map((namespace) => describeModule(checker, namespace, listed))
}
