/** Collects the statements of one function, and decides where its registers live. */
import { Stop } from "../runtime/kernel.js"
import type { Register } from "../syntax/ast.js"
import type { Assembly, Target } from "./assembly.js"

const SEGMENT_LENGTH = 12_000

interface Word {
  readonly id: number
  readonly segment: number
  /** Whether its value is needed outside one pass through one segment. If not, it is a JavaScript variable. */
  escapes: boolean
}

export class Writer {
  private readonly segments: Array<{ readonly target: Target; text: string }> = []
  private readonly registers = new Map<Register, Array<Word | undefined>>()
  private readonly words: Array<Word> = []
  private temporaries = 0
  /** Instructions since the segment began, for which no fuel has been taken. */
  private unpaid = 0
  private guard: (() => string) | undefined

  constructor(
    private readonly assembly: Assembly,
    entry: Target
  ) {
    this.segments.push({ target: entry, text: "" })
  }

  line(statement: string): void {
    this.segments.at(-1)!.text += `${statement};`
  }

  /** Evaluates an expression now, and gives a name for its value that lasts until the instruction ends or suspends. */
  let(expression: string): string {
    const name = `k${this.temporaries++}`
    this.line(`let ${name}=${expression}`)
    return name
  }

  /** The name of one word of a register. Reads must be asked for before the writes that follow them. */
  word(register: Register, index: number, use: "read" | "write"): string {
    const segment = this.segments.length
    let words = this.registers.get(register)
    if (words === undefined) this.registers.set(register, (words = []))
    let word = words[index]
    if (word === undefined) {
      word = words[index] = { id: this.words.length, segment, escapes: use === "read" || this.guard !== undefined }
      this.words.push(word)
    }
    if (word.segment !== segment) word.escapes = true
    return `$${word.id}`
  }

  instruction(guard: (() => string) | undefined, write: () => void): void {
    if (this.segments.at(-1)!.text.length > SEGMENT_LENGTH) this.begin(this.assembly.target())
    this.unpaid++
    this.guard = guard
    this.open()
    write()
    this.line("}")
    this.guard = undefined
  }

  /** Starts a segment, which the one before falls into. */
  begin(target: Target): void {
    if (this.unpaid > 0) this.line(`f-=${this.unpaid}`)
    this.unpaid = 0
    this.segments.push({ target, text: "" })
  }

  /** The fuel that is left at this point. */
  get fuel(): string {
    return `(f-${this.unpaid})`
  }

  /** Statements that go to a target. With a position, they first give the scheduler a turn if the fuel has run out. */
  jump(target: Target, position?: string): string {
    const pause = position === undefined ? "" : `if(f<=0){t.position=${position};t.pc=pc;t.fuel=f;return ${Stop.pause}}`
    return `f-=${this.unpaid};pc=@${target.id};${pause}continue`
  }

  stop(stop: number): void {
    this.line(`t.fuel=${this.fuel};return ${stop}`)
  }

  /** Leaves in the middle of an instruction. `leave` is given the `pc` at which the rest of it runs. */
  suspend(stop: number, leave: (pc: string) => string = (pc) => `t.pc=${pc}`): void {
    const rest = this.assembly.target()
    this.line(leave(`@${rest.id}`))
    this.stop(stop)
    this.line("}")
    this.begin(rest)
    this.open()
  }

  /** Hands the segments to the assembly, and gives the number of words that the function keeps in `R`. */
  finish(): number {
    let slots = 0
    const names = this.words.map(({ escapes, id }) => (escapes ? `R[${slots++}]` : `v${id}`))
    for (const { target, text } of this.segments) {
      const statements = text.replace(/\$(\d+)/g, (_, id: string) => names[Number(id)]!)
      const variables = [...new Set(statements.match(/\bv\d+/g))]
      this.assembly.add(target, (variables.length > 0 ? `let ${variables.join("=0,")}=0;` : "") + statements)
    }
    return slots
  }

  private open(): void {
    this.line(this.guard === undefined ? "{" : `if(${this.guard()}){`)
  }
}
