/** What the types of the public functions and effects say, read with the compiler. */
import { join } from "node:path"
import ts from "typescript"
import { isForeign, ownProperties } from "../../scripts/api/describeType.js"

export interface Declared {
  /** The tags that it can fail with. */
  readonly tags: ReadonlySet<string>
  /** The names of the fields, for each position that takes a plain object. */
  readonly objects: ReadonlyMap<number, ReadonlySet<string>>
}

const barrels = ["index.ts", "testing.ts"].map((file) => join(import.meta.dirname, "../../src", file))

const program = ts.createProgram(barrels, { module: ts.ModuleKind.NodeNext, strict: true, allowJs: true, types: [] })
const checker = program.getTypeChecker()

const membersOf = (type: ts.Type): ReadonlyArray<ts.Type> => (type.isUnion() ? type.types : [type])

const resolved = (symbol: ts.Symbol) =>
  symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol

const isRunnable = ({ symbol }: ts.Type) =>
  symbol !== undefined && isForeign(symbol) && ["Effect", "Layer", "Stream"].includes(symbol.name)

/** The error is the second type argument of an effect, a Layer and a stream alike. */
const tagsOf = (type: ts.Type): Array<string> => {
  if (type.isIntersection()) return type.types.flatMap(tagsOf)
  if (!isRunnable(type)) return type.getCallSignatures().flatMap((signature) => tagsOf(signature.getReturnType()))
  return membersOf(checker.getTypeArguments(type as ts.TypeReference)[1]!).flatMap((error) => {
    const tag = error.getProperty("_tag")
    return tag === undefined ? [] : [(checker.getTypeOfSymbol(tag) as ts.StringLiteralType).value]
  })
}

/** A resource has a tag, and the fields of arrays and effects are not ours. */
const fieldsOf = (parameter: ts.Symbol): Array<string> =>
  membersOf(checker.getTypeOfSymbol(parameter))
    .filter((type) => type.flags & (ts.TypeFlags.Object | ts.TypeFlags.Intersection))
    .filter((type) => type.getProperty("_tag") === undefined && !checker.isArrayLikeType(type))
    .flatMap((type) => ownProperties(type).map(({ name }) => name))

/** False for the form of a dual function that is for `pipe`, whose options are one place further left. */
const takesEveryArgument = (signature: ts.Signature): boolean =>
  signature.getReturnType().getCallSignatures().length === 0

const describe = (type: ts.Type): Declared => {
  const objects = new Map<number, Set<string>>()
  for (const { parameters } of type.getCallSignatures().filter(takesEveryArgument)) {
    for (const [position, parameter] of parameters.entries()) {
      for (const field of fieldsOf(parameter)) objects.set(position, (objects.get(position) ?? new Set()).add(field))
    }
  }
  return { tags: new Set(tagsOf(type)), objects }
}

function* everyExport(): Generator<[string, Declared]> {
  for (const file of barrels) {
    for (const module of checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(file)!)!)) {
      for (const exported of checker.getExportsOfModule(resolved(module))) {
        if (!(resolved(exported).flags & (ts.SymbolFlags.Variable | ts.SymbolFlags.Function))) continue
        const type = checker.getTypeOfSymbol(resolved(exported))
        // A metric can be called too, but that is Effect's doing.
        if (isRunnable(type) || (type.getCallSignatures().length > 0 && !isForeign(type.symbol))) {
          yield [`${module.name}.${exported.name}`, describe(type)]
        }
      }
    }
  }
}

/** Every public function, effect and Layer, by a name such as `Kernel.launch`. */
export const declared: ReadonlyMap<string, Declared> = new Map(everyExport())
