/**
 * Barriers in shared memory, as `cuda::barrier` uses them. The low word counts the arrivals still to come. The high
 * word holds the phase in its top bit, and below it the arrivals that each phase expects.
 */
import type { Emitter, Handlers } from "../codegen/emitter.js"
import { b64, type Modifiers, pred, u32, unsupported } from "../codegen/modifiers.js"
import type { Thread } from "../runtime/thread.js"
import type { Operand } from "../syntax/ast.js"
import { load, locate, store, takeSpace } from "./access.js"

const PHASE = 1 << 31

const arrive = (thread: Thread, words: Int32Array, at: number, count: number, drops: boolean): void => {
  thread.publish()
  if (drops) words[at + 1]! -= count
  if ((words[at]! -= count) > 0) return
  words[at + 1]! ^= PHASE
  words[at] = words[at + 1]! & ~PHASE
}

const locateBarrier = (e: Emitter, m: Modifiers, address: Operand | undefined) =>
  locate(e, address, { space: takeSpace(m), bytes: 8, action: "atomic update", strong: true })

/** Asynchronous copies are already complete, so their arrival is immediate. Without `.noinc` it cancels out. */
export const arriveAfterCopies = (e: Emitter, m: Modifiers, address: Operand | undefined): void => {
  m.ignore(/^(arrive|b64)$/)
  const { offset, region } = locateBarrier(e, m, address)
  if (m.has("noinc")) e.line(e.call(arrive, "t", `${region}.i32`, `${offset}>>2`, "1", "false"))
}

export const mbarrier: Handlers = {
  mbarrier: (e, m, ...operands) => {
    m.ignore(/^(release|acquire|relaxed|cta|noComplete|b64)$/)
    const action = m.oneOf("init", "inval", "arrive", "arrive_drop", "test_wait", "try_wait") ?? unsupported()
    const [d, address, value] = action === "init" || action === "inval" ? [undefined, ...operands] : operands
    const place = locateBarrier(e, m, address)
    if (action === "inval") return
    if (action === "init") return store(e, place, [e.int(value, u32), e.int(value, u32)])
    const [pending, expected] = load(e, place)
    if (action === "arrive" || action === "arrive_drop") {
      const count = value === undefined ? "1" : e.int(value, u32)
      e.line(e.call(arrive, "t", `${place.region}.i32`, `${place.offset}>>2`, count, `${action === "arrive_drop"}`))
      return e.write(d, b64, pending!, expected!)
    }
    const phase = m.has("parity") ? `${e.int(value, u32)}<<31` : e.pair(value)[1]
    e.poll()
    e.write(d, pred, `(${expected}^${phase})>>>31`)
  }
}
