/** Finds the headers that C++ text names. Conditions are not evaluated, so it may find more than are used. */
import type { Steps } from "../image/steps.js"

export interface Include {
  readonly name: string
  /** In quotes, which means that the including file's folder is searched first. */
  readonly quoted: boolean
  /** In `__has_include`, which only asks whether the header exists. */
  readonly isTest: boolean
  /** Where the name is, with its quotes or brackets. */
  readonly start: number
  readonly end: number
}

const gap = String.raw`(?:[ \t]|\\\n|/\*[^*]*\*/)*`
const passedOver = [
  String.raw`//[^\n\\]*(?:\\[^][^\n\\]*)*`,
  String.raw`/\*[^]*?(?:\*/|$)`,
  String.raw`\b(?:u8|[uUL])?R"(?<fence>[^\s()\\]{0,16})\([^]*?(?:\)\k<fence>"|$)`,
  String.raw`"[^"\\\n]*(?:\\[^][^"\\\n]*)*"?`,
  String.raw`'\\?.'`,
  String.raw`#${gap}define${gap}__has_include\b`
]
const directive = String.raw`(?:(?:#|%:)${gap}(?<keyword>include_next|include|import|embed)\b|\b(?<test>__has_include(?:_next)?)${gap}\()${gap}(?<header>"[^"\n]+"|<[^>\n]+>)?`
const tokens = new RegExp([...passedOver, directive].join("|"), "g")

/** A backslash at the end of a line can split a keyword, which the scan would then miss. */
const splitKeyword = /(?:#|%:)[ \t]*[a-z]{1,6}\\\n[a-z\\]/

/** Gives `undefined` if the text may read a file that only a preprocessor could name, as `#include MACRO` does. */
export function* findIncludes(text: string): Steps<Array<Include> | undefined> {
  if (splitKeyword.test(text)) return undefined
  const includes: Array<Include> = []
  let count = 0
  for (const match of text.matchAll(tokens)) {
    if (++count % 64 === 0) yield
    const { header, keyword, test } = match.groups!
    if (keyword === undefined && test === undefined) continue
    if (header === undefined || (keyword !== "include" && test !== "__has_include")) return undefined
    const end = match.index + match[0].length
    const place = { start: end - header.length, end }
    includes.push({ name: header.slice(1, -1), quoted: header.startsWith('"'), isTest: test !== undefined, ...place })
  }
  return includes
}
