/**
 * Copies comments, in the built declarations, to the places where editors look for them.
 *
 * For a module, an editor shows neither the comment that starts its file nor one on `export * as`, but only one on a
 * `declare module`. At a call of an overloaded function it shows only an overload's comment, or else the first one's.
 */
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs"
import { basename, join } from "node:path"
import ts from "typescript"

/** The tag that ends the comment of a public module. */
const MODULE_TAG = /\s+\*\s+\* @module(?=\s+\*\/)/

/**
 * What gives a public module's comment to its declarations: an empty augmentation of the module itself.
 * @param {string} source The module's file.
 */
const moduleCommentOf = (source) => {
  const [header = ""] = /^\/\*\*[^]*?\*\//.exec(existsSync(source) ? readFileSync(source, "utf8") : "") ?? []
  if (!MODULE_TAG.test(header)) return ""
  return `${header.replace(MODULE_TAG, "")}\ndeclare module "./${basename(source, ".ts")}.js" {}\n`
}

/** @param {ts.Node} node */
const commentOn = (node) => ts.getJSDocCommentsAndTags(node).findLast(ts.isJSDoc)?.getText()

/** @param {string} declarations */
const withOverloadComments = (declarations) => {
  const { statements } = ts.createSourceFile("a.d.ts", declarations, ts.ScriptTarget.Latest, true)
  const variables = statements.filter(ts.isVariableStatement).flatMap((one) => one.declarationList.declarations)
  let text = declarations
  // From the end, so that each insertion leaves the earlier positions good.
  for (const variable of variables.toReversed()) {
    const comment = commentOn(variable)
    const members = variable.type !== undefined && ts.isTypeLiteralNode(variable.type) ? variable.type.members : []
    const first = members.find(ts.isCallSignatureDeclaration)
    if (comment === undefined || first === undefined || commentOn(first) !== undefined) continue
    const start = first.getStart()
    text = `${text.slice(0, start)}\n${comment}\n${text.slice(start)}`
  }
  return text
}

/**
 * @param {string} built The folder of the declarations, which are changed in place.
 * @param {string} sources The folder of their sources, in the same layout.
 */
export const copyCommentsForEditors = (built, sources) => {
  for (const name of readdirSync(built, { recursive: true, encoding: "utf8" })) {
    if (!name.endsWith(".d.ts")) continue
    const declarations = readFileSync(join(built, name), "utf8")
    const moduleComment = moduleCommentOf(join(sources, name.replace(/\.d\.ts$/, ".ts")))
    writeFileSync(join(built, name), withOverloadComments(declarations) + moduleComment)
  }
}
