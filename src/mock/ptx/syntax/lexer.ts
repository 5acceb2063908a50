/** Splits PTX into tokens, one at a time. */
import { limits } from "../limits.js"
import { PtxError } from "../types.js"

export type TokenKind = "word" | "directive" | "number" | "string" | "punctuation" | "end"

const isDigit = (c: number) => c >= 48 && c <= 57
const isLetter = (c: number) => (c >= 97 && c <= 122) || (c >= 65 && c <= 90) || c === 95 || c === 36
const isWordPart = (c: number) => isLetter(c) || isDigit(c)

const numeral = /0[xXfFdDbB][\da-fA-F]+U?|(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?U?/y
const operator = /<<|>>|<=|>=|==|!=|&&|\|\||[{}()[\],;:@!|+\-*/%<>=~&^?]/y

/** Shortens text from the PTX for use in a message. */
export const quote = (text: string): string => JSON.stringify(text.length > 200 ? `${text.slice(0, 200)}...` : text)

export class Lexer {
  kind: TokenKind = "end"
  text = ""
  line = 1
  private position = 0
  private depth = 0

  constructor(private readonly source: string) {
    if (source.length > limits.unitLength) this.fail(`The PTX is longer than ${limits.unitLength} characters`)
    this.next()
  }

  fail(message: string, line = this.line): never {
    throw new PtxError(message, line)
  }

  unexpected(wanted: string): never {
    return this.fail(`Expected ${wanted} but found ${this.kind === "end" ? "the end of the PTX" : quote(this.text)}`)
  }

  /** Moves on, and gives the text of the token that was current. */
  next(): string {
    const previous = this.text
    this.skipSpace()
    const start = this.position
    this.kind = this.scan()
    if (this.position - start > limits.tokenLength) this.fail(`A token is longer than ${limits.tokenLength} characters`)
    this.text = this.source.slice(start, this.position)
    return previous
  }

  at(kind: TokenKind): boolean {
    return this.kind === kind
  }

  is(text: string): boolean {
    return this.text === text
  }

  accept(text: string): boolean {
    if (this.text !== text) return false
    this.next()
    return true
  }

  expect(text: string): void {
    if (!this.accept(text)) this.unexpected(`"${text}"`)
  }

  take(kind: TokenKind, wanted: string): string {
    return this.kind === kind ? this.next() : this.unexpected(wanted)
  }

  /** Items separated by commas. */
  list<A>(item: () => A): Array<A> {
    const items = [item()]
    while (this.accept(",")) {
      if (items.length === limits.listLength) this.fail(`A list has more than ${limits.listLength} items`)
      items.push(item())
    }
    return items
  }

  /** A list, perhaps empty, in parentheses. */
  parenthesised<A>(item: () => A): Array<A> {
    this.expect("(")
    const items = this.is(")") ? [] : this.list(item)
    this.expect(")")
    return items
  }

  nested<A>(parse: () => A): A {
    if (++this.depth > limits.nesting) this.fail(`Nesting is deeper than ${limits.nesting} levels`)
    const result = parse()
    this.depth--
    return result
  }

  skipPast(text: string): void {
    while (!this.accept(text)) {
      if (this.kind === "end") this.unexpected(`"${text}"`)
      this.next()
    }
  }

  private skipSpace(): void {
    const { source } = this
    for (;;) {
      const c = source.charCodeAt(this.position)
      if (c === 32 || (c >= 9 && c <= 13)) {
        if (c === 10) this.line++
        this.position++
      } else if (c === 35 || (c === 47 && source.charCodeAt(this.position + 1) === 47)) {
        const end = source.indexOf("\n", this.position)
        this.position = end < 0 ? source.length : end
      } else if (c === 47 && source.charCodeAt(this.position + 1) === 42) {
        const end = source.indexOf("*/", this.position + 2)
        if (end < 0) this.fail("A comment is not closed")
        for (; this.position < end + 2; this.position++) if (source.charCodeAt(this.position) === 10) this.line++
      } else return
    }
  }

  private scan(): TokenKind {
    const c = this.source.charCodeAt(this.position)
    const following = this.source.charCodeAt(this.position + 1)
    if (Number.isNaN(c) || c === 0) return "end"
    if (isLetter(c) || (c === 37 && isWordPart(following))) return this.scanName("word")
    if (c === 46 && isLetter(following)) return this.scanName("directive")
    if (c === 34) return this.scanString()
    const pattern = isDigit(c) || c === 46 ? numeral : operator
    pattern.lastIndex = this.position
    if (!pattern.test(this.source)) this.fail(`Unexpected character ${quote(String.fromCharCode(c))}`)
    this.position = pattern.lastIndex
    return pattern === numeral ? "number" : "punctuation"
  }

  /** A word keeps its dotted suffixes, as in "ld.global.L1::evict_last.f32". A directive ends at the next dot. */
  private scanName(kind: "word" | "directive"): TokenKind {
    const { source } = this
    let at = this.position + 1
    for (;;) {
      const c = source.charCodeAt(at)
      if (isWordPart(c) || (c === 46 && kind === "word")) at++
      else if (c === 58 && source.charCodeAt(at + 1) === 58) at += 2
      else break
    }
    this.position = at
    return kind
  }

  private scanString(): TokenKind {
    for (let at = this.position + 1; at < this.source.length; at++) {
      const c = this.source.charCodeAt(at)
      if (c === 10) break
      if (c === 92) at++
      else if (c === 34) {
        this.position = at + 1
        return "string"
      }
    }
    return this.fail("A string is not closed")
  }
}
