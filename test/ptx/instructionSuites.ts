/** Wraps each form of an instruction in a kernel whose threads each try one row of inputs. */
import { Param } from "effect-cuda"
import type { Case, Element, Suite } from "./case.js"
import { inputsFor, type Kind, widthOf } from "./edges.js"
import { type Form, formsByFamily } from "./forms.js"

const OPERANDS = ["a", "b", "c", "e"]
const BLOCK = 64

const declare = (name: string, kind: Kind) => `.reg .${kind === "pred" ? "pred" : `b${widthOf(kind)}`} ${name};`

const read = (kind: Kind, index: number) => {
  const [name, address] = [OPERANDS[index]!, `[row+${8 * index}]`]
  const load =
    kind === "pred"
      ? `ld.global.b32 t, ${address}; setp.ne.b32 ${name}, t, 0;`
      : `ld.global.b${widthOf(kind)} ${name}, ${address};`
  return `${declare(name, kind)} ${load}`
}

const kernelOf = ({ inputs, result, text }: Form, index: number): string => `
.visible .entry form${index}(.param .u64 inputs, .param .u64 outputs, .param .u32 rows)
{
  .reg .pred p, q; .reg .b32 i, t, u, sharedCell; .reg .b64 w, row, globalCell; ${declare("d", result)}
  .shared .align 8 .b8 cells[${8 * BLOCK}];
  mov.u32 t, %ctaid.x; mov.u32 u, %tid.x; mad.lo.u32 i, t, ${BLOCK}, u;
  mov.u32 sharedCell, cells; mad.lo.u32 sharedCell, u, 8, sharedCell;
  ld.param.u32 t, [rows]; setp.ge.u32 p, i, t; @p ret;
  ld.param.u64 row, [inputs]; mad.wide.u32 row, i, ${8 * inputs.length}, row;
  ld.param.u64 globalCell, [outputs]; mad.wide.u32 globalCell, i, ${widthOf(result) / 8}, globalCell;
  ${inputs.map(read).join("\n  ")}
  ${text.endsWith(";") ? text : `${text} d, ${OPERANDS.slice(0, inputs.length).join(", ")};`}
  ${result === "pred" ? "selp.b32 t, 1, 0, d; st.global.b32 [globalCell], t;" : `st.global.b${widthOf(result)} [globalCell], d;`}
}`

const elementOf = (kind: Kind) => (/^b?f/.test(kind) ? kind.replace("x2", "") : `u${widthOf(kind)}`) as Element

const caseOf = ({ inputs, isDefined, result, text, tolerance }: Form, index: number): Case => {
  const rows = inputsFor(inputs)
  const rowOf = (element: number) => rows[result.endsWith("x2") ? element >> 1 : element]!
  return {
    kernel: `form${index}`,
    name: text,
    config: { grid: Math.ceil(rows.length / BLOCK), block: BLOCK },
    args: () => [
      { bytes: new Uint8Array(BigUint64Array.from(rows.flat()).buffer) },
      { bytes: new Uint8Array((rows.length * widthOf(result)) / 8), compareAs: elementOf(result) },
      { param: Param.u32, value: rows.length }
    ],
    tolerance,
    isDefined: (element) => isDefined?.(...rowOf(element)) ?? true,
    explain: (element) =>
      rowOf(element)
        .map((bits) => `0x${bits.toString(16)}`)
        .join(", ")
  }
}

export const instructionSuites: ReadonlyArray<Suite> = Object.entries(formsByFamily).map(([name, forms]) => ({
  name,
  modules: [
    { build: "sm90", ptx: () => `.version 8.2\n.target sm_90\n.address_size 64\n${forms.map(kernelOf).join("\n")}\n` }
  ],
  cases: forms.map(caseOf)
}))
