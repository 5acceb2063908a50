/** The SIMD instructions behind intrinsics such as `__vabsdiffu4`, in their forms with no lane selectors. */
import { type Handler, type Handlers, narrow } from "../codegen/emitter.js"
import { b32, type Modifiers, type Type, unsupported } from "../codegen/modifiers.js"
import { clamp, pack } from "./convert.js"

type Operation = (a: string, b: string) => string

const operations: Readonly<Record<string, Operation>> = {
  vadd: (a, b) => `${a}+${b}`,
  vsub: (a, b) => `${a}-${b}`,
  vavrg: (a, b) => `${a}+${b}+(${a}+${b}<0?0:1)>>1`,
  vabsdiff: (a, b) => `Math.abs(${a}-${b})`,
  vmin: (a, b) => `Math.min(${a},${b})`,
  vmax: (a, b) => `Math.max(${a},${b})`
}

const comparison = (m: Modifiers): Operation => {
  const operator = m.from({ eq: "===", ne: "!==", lt: "<", le: "<=", gt: ">", ge: ">=" }) ?? unsupported()
  return (a, b) => `${a}${operator}${b}?1:0`
}

/** With no operation it is `vset`, which has no result type. */
const simd =
  (lanes: number, operation?: Operation): Handler =>
  (e, m, d, a, b, c) => {
    const laneType = (): Type => ({ ...m.type(/^[su]32$/), bits: 32 / lanes })
    const to = operation === undefined ? undefined : laneType()
    const [aType, bType] = [laneType(), laneType()]
    const compute = operation ?? comparison(m)
    const saturates = to !== undefined && m.has("sat")
    const results = Array.from({ length: lanes }, (_, at) => {
      const lane = (word: string, type: Type) => e.let(narrow(`(${word}>>${at * type.bits})`, type))
      const result = compute(lane(e.int(a, b32), aType), lane(e.int(b, b32), bType))
      return [e.let(saturates ? clamp(result, to) : result)]
    })
    e.write(d, b32, m.has("add") ? [e.int(c, b32), ...results.flat()].join("+") : pack(results, aType)[0]!)
  }

export const video: Handlers = Object.fromEntries(
  [2, 4].flatMap((lanes) => [
    ...Object.entries(operations).map(([name, operation]) => [name + lanes, simd(lanes, operation)] as const),
    [`vset${lanes}`, simd(lanes)] as const
  ])
)
