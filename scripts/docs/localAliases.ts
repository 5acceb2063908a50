/** Finds the private aliases that would hide a public signature's errors or requirements from its reader. */
import ts from "typescript"
import { isForeign } from "../api/describeType.js"

/** The types that are written in a value's declaration, outside the body of any function. */
const writtenTypes = (node: ts.Node): Array<ts.TypeNode> => {
  if (ts.isVariableDeclaration(node)) {
    if (node.type !== undefined) return [node.type]
    return node.initializer === undefined ? [] : writtenTypes(node.initializer)
  }
  const hasType = ts.isFunctionLike(node) || ts.isAsExpression(node)
  return hasType && node.type !== undefined ? [node.type] : []
}

function* referencesIn(node: ts.Node): Generator<ts.TypeReferenceNode> {
  if (ts.isTypeReferenceNode(node)) yield node
  for (const child of node.getChildren()) yield* referencesIn(child)
}

const isPrivateAlias = (declaration: ts.Declaration): boolean =>
  ts.isTypeAliasDeclaration(declaration) && !(ts.getCombinedModifierFlags(declaration) & ts.ModifierFlags.Export)

const isEffectOrError = (type: ts.Type): boolean => {
  if (type.isUnionOrIntersection()) return type.types.some(isEffectOrError)
  if (type.getProperty("stack") !== undefined) return true
  return type.symbol !== undefined && isForeign(type.symbol) && ["Effect", "Layer", "Stream"].includes(type.symbol.name)
}

/** The names of those in the declaration's type or result. */
export const localAliasesIn = (checker: ts.TypeChecker, declaration: ts.Declaration): Array<string> => {
  const hiding = writtenTypes(declaration)
    .flatMap((type) => Array.from(referencesIn(type)))
    .filter(({ typeName }) => checker.getSymbolAtLocation(typeName)?.declarations?.some(isPrivateAlias))
    .filter((reference) => isEffectOrError(checker.getTypeFromTypeNode(reference)))
  return [...new Set(hiding.map(({ typeName }) => typeName.getText()))]
}
