/**
 * Turns generated statements into functions.
 *
 * The text holds only numbers and names that the engine made up. Three kinds of name stand in for what is known later:
 * `h12` is a bound value, `$12` a word of a register, and `@12` the `pc` of a label. In the finished function `t` is
 * the thread, `R` its registers, `f` its fuel, and `I`, `F` and `D` are views of eight scratch bytes.
 */
import { doubles, floats, words } from "../numeric/formats.js"
import { type Code, Stop } from "../runtime/kernel.js"

export interface Target {
  readonly id: number
  pc: number
}

/** V8 does not optimise very long functions, so a kernel is cut into pieces of about this many characters. */
const PIECE_LENGTH = 24_000

export class Assembly {
  private readonly values: Array<unknown> = []
  private readonly names = new Map<unknown, string>()
  private readonly targets: Array<Target> = []
  /** By `pc`: statements that are entered only at the top. */
  private readonly segments: Array<string> = []

  /** A name by which generated code can reach this value. */
  bind(value: unknown): string {
    let name = this.names.get(value)
    if (name === undefined) this.names.set(value, (name = `h${this.values.push(value) - 1}`))
    return name
  }

  target(): Target {
    const target = { id: this.targets.length, pc: -1 }
    this.targets.push(target)
    return target
  }

  add(target: Target, statements: string): void {
    target.pc = this.segments.push(statements) - 1
  }

  finish(): Array<Code> {
    const code: Array<Code> = []
    let first = 0
    let length = 0
    this.segments.forEach((segment, pc) => {
      length += segment.length
      if (length < PIECE_LENGTH && pc < this.segments.length - 1) return
      const [start, end] = [first, pc + 1]
      const compileOnFirstUse: Code = (thread) => code.fill(this.compile(start, end), start, end)[start]!(thread)
      while (code.length < end) code.push(compileOnFirstUse)
      first = end
      length = 0
    })
    return code
  }

  private compile(start: number, end: number): Code {
    const cases = this.segments
      .slice(start, end)
      .map((segment, at) => `case ${start + at}:{${segment}}\n`)
      .join("")
      .replace(/@(\d+)/g, (_, id: string) => String(this.targets[Number(id)]!.pc))
    const bindings = [...new Set(cases.match(/\bh\d+/g))].map((name) => `,${name}=values[${name.slice(1)}]`).join("")
    const source = `"use strict";const I=words,F=floats,D=doubles${bindings};
      return function kernel(t){const R=t.registers;let f=t.fuel,pc=t.pc;
      for(;;)switch(pc){${cases}pc=${end};default:t.pc=pc;t.fuel=f;return ${Stop.jump}}}`
    // oxlint-disable-next-line typescript/no-implied-eval -- the source holds no text from the PTX
    const make = new Function("values", "words", "floats", "doubles", source) as (...values: Array<unknown>) => Code
    return make(this.values, words, floats, doubles)
  }
}
