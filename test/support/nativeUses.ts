/**
 * Reads tests, and finds the public values that they use when they run on the native driver. It starts from the suites
 * that run there, and follows the helpers that those name. Code that might not run there counts for nothing: a branch
 * of any condition, a skipped test, a statement that names the mock, and the rest of a block after a possible early
 * return or a variable that names the mock. Nor does a call that is only expected to fail.
 */
import ts from "typescript"

const NATIVE_SUITES = new Set(["conformance", "onGpu", "onBothDrivers", "describeGpu"])
const MOCK_NAMES = new Set(["MockDriver", "onMock", "mock", "native"])
const EXPECT_FAILURE = new Set(["fails", "refuses", "Effect.flip"])
const SKIPS = new Set(["skip", "skipIf", "runIf", "todo", "fails"])
const SHORT_CIRCUITS = new Set(["&&", "||", "??", "&&=", "||=", "??="])

/** Whether the node, or one inside it, matches. The search does not enter the nodes that `stopsAt` picks. */
const contains = (node: ts.Node, matches: (node: ts.Node) => boolean, stopsAt: (node: ts.Node) => boolean): boolean =>
  matches(node) || ts.forEachChild(node, (child) => !stopsAt(child) && contains(child, matches, stopsAt)) === true

const namesMock = (node: ts.Node) => (ts.isIdentifier(node) || ts.isStringLiteral(node)) && MOCK_NAMES.has(node.text)

const isSkip = (node: ts.Node) => ts.isPropertyAccessExpression(node) && SKIPS.has(node.name.text)

const isJump = (node: ts.Node) => ts.isReturnStatement(node) || ts.isBreakOrContinueStatement(node) || isSkip(node)

const isWait = (node: ts.Node) => ts.isYieldExpression(node) || ts.isAwaitExpression(node)

/** Whether the statements after this one might not run, or might act on which driver they have. */
const endsCertainty = (statement: ts.Statement) =>
  contains(statement, isJump, ts.isFunctionLike) ||
  (ts.isVariableStatement(statement) && contains(statement, namesMock, ts.isBlock))

/** The parts of a node that run whenever the node does. */
const certainParts = (node: ts.Node): Array<ts.Node> => {
  if (ts.isTypeNode(node) && !ts.isExpressionWithTypeArguments(node)) return []
  if (ts.isIfStatement(node) || ts.isSwitchStatement(node)) return [node.expression]
  if (ts.isConditionalExpression(node)) return [node.condition]
  if (ts.isBinaryExpression(node) && SHORT_CIRCUITS.has(node.operatorToken.getText())) return [node.left]
  // A helper counts where it is named, not where it is defined.
  if (ts.isFunctionDeclaration(node)) return []
  if (ts.isVariableDeclaration(node) && !contains(node, isWait, ts.isFunctionLike)) return []
  if (ts.isBlock(node)) {
    const last = node.statements.findIndex(endsCertainty)
    return last === -1 ? [...node.statements] : node.statements.slice(0, last + 1)
  }
  const children: Array<ts.Node> = []
  ts.forEachChild(node, (child) => void children.push(child))
  return children
}

/** Only a suite at the top of its file is sure to be declared. */
const nativeSuites = (file: ts.SourceFile): Array<ts.CallExpression> =>
  file.statements
    .filter(ts.isExpressionStatement)
    .map((statement) => statement.expression)
    .filter(ts.isCallExpression)
    .filter((call) => NATIVE_SUITES.has(call.expression.getText()))

/** `files` are the tests and their helpers. Each use is given by its dotted name, such as `Kernel.launch`. */
export const nativeUses = (files: ReadonlyArray<string>): Set<string> => {
  const program = ts.createProgram(files, { module: ts.ModuleKind.NodeNext, noResolve: true, noLib: true, types: [] })
  const checker = program.getTypeChecker()
  const uses = new Set<string>()
  const visited = new Set<ts.Node>()

  /** The name of the public module that this expression is, if it is one. */
  const moduleOf = (node: ts.Node | undefined): string | undefined => {
    const declaration = node && ts.isIdentifier(node) ? checker.getSymbolAtLocation(node)?.declarations?.[0] : undefined
    if (declaration === undefined || !ts.isImportSpecifier(declaration)) return undefined
    if (declaration.parent.parent.parent.moduleSpecifier.getText() !== '"effect-cuda"') return undefined
    return (declaration.propertyName ?? declaration.name).text
  }

  const addUse = (owner: ts.Node | undefined, member: ts.Node) => {
    const module = moduleOf(owner)
    if (module !== undefined) uses.add(`${module}.${member.getText()}`)
  }

  const follow = (name: ts.Identifier) => {
    const symbol = checker.getShorthandAssignmentValueSymbol(name.parent) ?? checker.getSymbolAtLocation(name)
    const target = symbol && symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol
    const declaration = target?.valueDeclaration
    if (declaration === undefined || ts.getNameOfDeclaration(declaration) === name) return
    if (ts.isVariableDeclaration(declaration)) visitUnlessMock(declaration.initializer)
    else if (ts.isFunctionDeclaration(declaration)) visitUnlessMock(declaration.body)
    else if (ts.isBindingElement(declaration) && ts.isVariableDeclaration(declaration.parent.parent)) {
      addUse(declaration.parent.parent.initializer, declaration.propertyName ?? declaration.name)
    }
  }

  const visit = (node: ts.Node): void => {
    if (visited.has(node)) return
    visited.add(node)
    if (ts.isCallExpression(node) && EXPECT_FAILURE.has(node.expression.getText())) return
    if (ts.isPropertyAccessExpression(node)) addUse(node.expression, node.name)
    if (ts.isIdentifier(node)) follow(node)
    certainParts(node).forEach(ts.isBlock(node) ? visitUnlessMock : visit)
  }

  const visitUnlessMock = (node: ts.Node | undefined): void => {
    if (node !== undefined && !contains(node, (part) => namesMock(part) || isSkip(part), ts.isBlock)) visit(node)
  }

  for (const file of files.filter((name) => name.endsWith(".test.ts"))) {
    for (const suite of nativeSuites(program.getSourceFile(file)!)) suite.arguments.forEach(visitUnlessMock)
  }
  return uses
}
