/** The forms of each instruction that are compared with the GPU. Operands are `a`, `b`, `c` and `e`; the result is `d`. */
import type { Tolerance } from "./case.js"
import { type Kind, widthOf } from "./edges.js"

export interface Form {
  /** An opcode, or whole statements. They may use `p` and `q` (predicates), `t` and `u` (32 bits) and `w` (64 bits). */
  readonly text: string
  readonly result: Kind
  readonly inputs: ReadonlyArray<Kind>
  readonly tolerance?: Tolerance
  /** Whether PTX defines the result for these operands. */
  readonly isDefined?: (...operands: Array<bigint>) => boolean
}

/** Every way of choosing among the alternatives in braces: "add{,.sat}" is "add" and "add.sat". */
const expand = (pattern: string): Array<string> => {
  const match = /\{([^{} ]*,[^{} ]*)\}/.exec(pattern)
  return match === null
    ? [pattern]
    : match[1]!.split(",").flatMap((choice) => expand(pattern.replace(match[0], choice)))
}

const kindOf = (type: string): Kind => {
  if (/^([sub](8|16)|e\dm\dx2)$/.test(type)) return "b16"
  return (/^([su]16x2|tf32)$/.test(type) ? "b32" : type.replace(/^[su]/, "b")) as Kind
}

/**
 * `shape` lists the result and then the operands. In it, T is the first instruction's last type, S the type before
 * that, and W an integer twice as wide as T.
 */
const forms = (pattern: string, shape: string, rest: Partial<Form> = {}): Array<Form> =>
  expand(pattern).map((text) => {
    const types = text
      .split(" ")[0]!
      .split(".")
      .filter((part) => /^(pred|(b?f|tf|[sub])\d+(x2)?|e\dm\dx2)$/.test(part))
    const [result, ...inputs] = shape.split(" ").map((kind) => {
      if (kind === "W") return kindOf(`b${2 * Number(types.at(-1)!.slice(1))}`)
      return kind === "T" ? kindOf(types.at(-1)!) : kind === "S" ? kindOf(types.at(-2)!) : (kind as Kind)
    })
    return { text, result: result!, inputs, ...rest }
  })

const INT = "{s16,u16,s32,u32,s64,u64}"
const ANY_INT = "{s8,u8,s16,u16,s32,u32,s64,u64}"
const ROUND = "{rn,rz,rm,rp}"
const HALF = "{f16,f16x2}"
const BRAIN = "{bf16,bf16x2}"
const FLOAT_TESTS = "{eq,ne,lt,le,gt,ge,equ,neu,ltu,leu,gtu,geu,num,nan}"
const PQ = "selp.b32 t, 1, 0, p; selp.b32 u, 2, 0, q; or.b32 d, t, u;"

const within = (relative: number, absolute = 0) => ({ tolerance: { relative, absolute } })
const asFloat = (bits: bigint) => new Float32Array(Uint32Array.of(Number(bits)).buffer)[0]!
/** Two units in the last place of an f32, subnormal results included. */
const TWO_ULP = within(2 ** -22, 2 ** -148)

const integer = [
  ...forms(`{add,sub,min,max,mul.lo,mul.hi}.${INT}`, "T T T"),
  ...forms(`{div,rem}.${INT}`, "T T T", { isDefined: (_, b) => b !== 0n }),
  ...forms("{add,min,max}.{s16x2,u16x2}", "T T T"),
  ...forms("{add.sat.s32,sub.sat.s32,min.relu.s32,max.relu.s16x2}", "T T T"),
  ...forms("{neg,abs}.{s16,s32,s64}", "T T"),
  ...forms("mul.wide.{s16,u16,s32,u32}", "W T T"),
  ...forms("mul.wide.{s32,u32} d, a, {4,1073741824,-8,12};", "W T"),
  ...forms("mad.wide.{s16,u16,s32,u32}", "W T T W"),
  ...forms(`{mad.lo,mad.hi,sad}.${INT}`, "T T T T"),
  ...forms("mul24.{lo,hi}.{s32,u32}", "T T T"),
  ...forms("{mad24.{lo,hi}.{s32,u32},mad.hi.sat.s32,mad24.hi.sat.s32}", "T T T T"),
  ...forms("{dp4a,dp2a.lo,dp2a.hi}.{s32,u32}.{s32,u32}", "T T T T"),
  ...forms("add.cc.u32 t, a, b; {addc,addc.cc}.u32 u, c, a; addc.u32 d, u, 0;", "T T T T"),
  ...forms("sub.cc.u32 t, a, b; {subc,subc.cc}.u32 u, c, a; subc.u32 d, u, 0;", "T T T T"),
  ...forms("{add,sub}.cc.u64 w, a, b; {addc,subc}.u64 d, w, c;", "T T T T"),
  ...forms("mad.{lo,hi}.cc.{s32,u32} t, a, b, c; madc.{lo,hi}.cc.u32 u, t, b, c; addc.u32 d, u, 0;", "T T T T"),
  ...forms("mad.lo.cc.u64 w, a, b, c; madc.hi.u64 d, a, b, w;", "T T T T")
]

const bits = [
  ...forms("{and,or,xor}.{pred,b16,b32,b64}", "T T T"),
  ...forms("{not.pred,{not,cnot}.{b16,b32,b64},brev.{b32,b64}}", "T T"),
  ...forms("{{popc,clz}.{b32,b64},bfind{,.shiftamt}.{s32,u32,s64,u64}}", "b32 T"),
  ...forms(`{{shl,shr}.{b16,b32,b64},shr.${INT},szext.{clamp,wrap}.{s32,u32}}`, "T T count"),
  ...forms("shf.{l,r}.{clamp,wrap}.b32", "T T T count"),
  ...forms("bfe.{s32,u32}", "T T count count"),
  ...forms("bfi.b32", "T T T count count"),
  ...forms("bfe.{s64,u64}", "T T count count"),
  ...forms("bfi.b64", "T T T count count"),
  ...forms("bmsk.{clamp,wrap}.b32", "T count count"),
  ...forms("and.b32 t, b, 31; sub.s32 u, c, 8; fns.b32 d, a, t, u;", "T T count count"),
  ...forms("prmt.b32{,.f4e,.b4e,.rc8,.ecl,.ecr,.rc16}", "T T T T"),
  ...forms("lop3.b32 d, a, b, c, {0,0x1e,0x96,0xca,0xe8,255};", "T T T T"),
  ...forms("lop3.{or,and}.b32 t|p, a, b, c, 0x80, e; selp.b32 d, t, 5, p;", "T T T T pred")
]

/** Results on both sides of the point where `.ftz` stops flushing. */
const underflow = forms(
  `cvt.rn.f64.u32 w, a; mul.rn.f64 w, w, 0d3500000000000000; sub.rn.f64 w, 0d3810000000000000, w; cvt.${ROUND}.ftz.f32.f64 d, w;`,
  "f32 b32"
)

const video = [
  ...forms(
    "{vadd,vsub,vavrg,vabsdiff,vmin,vmax}{2,4}.{u32.u32.u32,s32.s32.s32.sat,u32.s32.u32.sat,s32.s32.s32.add}",
    "T T T T"
  ),
  ...forms("vset{2,4}.{u32.u32.lt,s32.s32.ge,s32.u32.eq.add}", "T T T T")
]

const float = [
  ...forms(`{add,sub,mul}.${ROUND}{,.ftz,.sat}.f32`, "T T T"),
  ...forms(`{{add,sub,mul,div}.${ROUND}.f64,div.${ROUND}{,.ftz}.f32}`, "T T T"),
  ...forms(`{fma.${ROUND}{.f32,.ftz.f32,.sat.f32,.f64},mad.rn.{f32,f64}}`, "T T T T"),
  ...forms(`{rcp,sqrt}.${ROUND}{.f32,.ftz.f32,.f64}`, "T T"),
  ...forms(`{abs,neg}{.f32,.ftz.f32,.f64,{,.ftz}.${HALF},.${BRAIN}}`, "T T"),
  ...forms(`{min,max}{,.ftz,.NaN,.xorsign.abs,.NaN.xorsign.abs}.{f32,f16,f16x2}`, "T T T"),
  ...forms(`{{min,max}{.f64,{,.NaN}.${BRAIN}},copysign.{f32,f64}}`, "T T T"),
  ...forms(`{add,sub,mul}.rn{{,.ftz,.sat}.${HALF},.${BRAIN}}`, "T T T"),
  ...forms(`fma.rn{{,.ftz,.sat,.relu}.${HALF},{,.relu}.${BRAIN}}`, "T T T T"),
  ...forms("testp.{finite,infinite,number,notanumber,normal,subnormal}.{f32,f64}", "pred T"),
  ...forms("{rcp,sqrt,rsqrt,ex2}.approx{,.ftz}.f32", "T T", TWO_ULP),
  ...forms("div.{approx,full}{,.ftz}.f32", "T T T", TWO_ULP),
  ...forms("lg2.approx{,.ftz}.f32", "T T", within(2 ** -22, 2 ** -22)),
  ...forms("{sin,cos}.approx{,.ftz}.f32", "T T", {
    ...within(0, 2 ** -20.5),
    isDefined: (a) => Math.abs(asFloat(a)) <= 2 * Math.PI
  }),
  ...forms("tanh.approx.f32", "T T", within(2 ** -11)),
  ...forms(`{ex2,tanh}.approx.${HALF}`, "T T", within(2 ** -9.9, 2 ** -24)),
  ...forms(`{ex2.approx.ftz,tanh.approx}.${BRAIN}`, "T T", within(2 ** -7)),
  ...forms("rsqrt.approx.f64", "T T", within(2 ** -51)),
  ...forms("{rcp,rsqrt}.approx.ftz.f64", "T T", within(2 ** -19))
]

const compare = [
  ...forms(`setp.{{eq,ne,lt,le,gt,ge}.${INT},{lo,ls,hi,hs}.{u32,u64},{eq,ne}.{b16,b64}}`, "pred T T"),
  ...forms(`setp.{${FLOAT_TESTS}.{f32,f64,f16},{lt,equ}{.ftz.f32,.ftz.f16,.bf16}}`, "pred T T"),
  ...forms(`setp.lt.{and,or,xor}.{s32,f32} p|q, a, b, {c,!c}; ${PQ}`, "b32 T T pred"),
  ...forms(`setp.{gt,neu}.{f16x2,bf16x2} p|q, a, b; ${PQ}`, "b32 T T"),
  ...forms("set.{lt,eq}.{u32,s32,f32}.{s32,u64,f32,f64}", "S T T"),
  ...forms(
    "set.{ge,ltu}.{f16.f16,f16.f32,u16.f16,u32.f16,f16x2.f16x2,u32.f16x2,bf16.f32,bf16x2.bf16x2,u32.bf16x2}",
    "S T T"
  ),
  ...forms("set.le.{and,xor}.u32.s32", "S T T pred"),
  ...forms("selp.{b16,s32,u64,f32,f64}", "T T T pred"),
  ...forms("slct{.b32.s32,.u64.f32,.ftz.b16.f32}", "S S S T")
]

const convert = [
  ...underflow,
  ...forms(`cvt.${ANY_INT}.${ANY_INT}`, "S T"),
  ...forms(
    "cvt.sat.{{s8,u8}.{s16,u32,s64},{s16,u16}.{s32,u32,u64},s32.{u32,s64,u64},u32.{s16,s32,s64,u64},s64.u64,u64.{s32,s64}}",
    "S T"
  ),
  ...forms("cvt.{s8,u8,s16,u16}.{s32,u32}", "b32 T").map((form) => ({ ...form, text: `${form.text} d, a;` })),
  ...forms(`cvt.${ROUND}.{f16,bf16,f32,f64}.{s16,s32,u32,s64,u64}`, "S T"),
  ...forms("cvt.rn.{f16,f32,f64}.{s8,u8,u16}", "S T"),
  ...forms(`cvt.{rni,rzi,rmi,rpi}.{s32,u32,s64,u64}.{f16,f32,f64}`, "S T"),
  ...forms("cvt.{rni,rzi}.{{s8,u8,s16,u16}.{f16,f32,f64},{s16,u32,s64}.bf16}", "S T"),
  ...forms("cvt.{rmi,rpi}.ftz.{s32,u64}.f32", "S T"),
  ...forms("cvt.{rni,rzi,rmi,rpi}.{f16.f16,bf16.bf16,f32.f32,ftz.f32.f32,f64.f64}", "S T"),
  ...forms(`cvt.${ROUND}.{f32.f64,ftz.f32.f64,{f16,bf16}.{f32,f64}}`, "S T"),
  ...forms(
    "cvt.{{f32,f64}.{f16,bf16},f64.f32,ftz.f64.f32,ftz.f32.f32,sat.f32.f32,sat.f64.f64,rn.sat.f32.f64,rn.sat.f16.f32}",
    "S T"
  ),
  ...forms("cvt.{rn.f16.bf16,rn.bf16.f16,{rn,rz}{.relu,.satfinite}.{f16,bf16}.f32}", "S T"),
  ...forms("cvt.{rna,rn,rz,rn.relu,rna.satfinite}.tf32.f32", "f32 T", { isDefined: (a) => !Number.isNaN(asFloat(a)) }),
  ...forms("cvt.{{rn,rz}{,.relu}.{f16x2,bf16x2},rn.satfinite{,.relu}.{e4m3x2,e5m2x2}}.f32", "S T T"),
  ...forms("cvt.rn.{satfinite.{e4m3x2,e5m2x2}.f16x2,f16x2.{e4m3x2,e5m2x2}}", "S T"),
  ...forms("cvt.pack.sat.{s16,u16}.s32", "b32 b32 b32"),
  ...forms("cvt.pack.sat.{s8,u8,s4,u2}.s32.b32", "b32 b32 b32 b32"),
  ...forms("mov.b64 { t, u }, a; mov.b64 d, { u, t };", "b64 b64"),
  ...forms("mov.b64 d, { a, b, c, e };", "b64 b16 b16 b16 b16"),
  ...forms("mov.b32 { _, d }, a;", "b16 b32"),
  ...forms("mov.f32 d, {0f7F800001,1.5};", "f32 pred")
]

const atomicForms = [
  "{and,or,xor,exch}.{b32,b64}",
  "{add,min,max}.{s32,u32,u64}",
  "{min,max}.s64",
  "{inc,dec}.u32",
  "add.{f32,f64}",
  `add.noftz.{${HALF},${BRAIN}}`
].flatMap((pattern) => forms(pattern, "T T T"))

/** `globalCell` and `sharedCell` hold the addresses of memory that is the thread's own. */
const atomic = (["global", "shared"] as const).flatMap((space) =>
  [...atomicForms, ...forms("cas.{b16,b32,b64}", "T T T T")].map((form) => {
    const bits = `b${widthOf(form.result)}`
    const cell = `[${space}Cell]`
    const update = `atom.${space}.${form.text} d, ${cell}, ${form.inputs.length === 3 ? "b, c" : "b"};`
    return { ...form, text: `st.${space}.${bits} ${cell}, a; ${update} ld.${space}.${bits} d, ${cell};` }
  })
)

const unique = (all: ReadonlyArray<Form>) => [...new Map(all.map((form) => [form.text, form])).values()]

export const formsByFamily: Readonly<Record<string, ReadonlyArray<Form>>> = Object.fromEntries(
  Object.entries({ integer, bits, video, float, compare, convert, atomic }).map(([family, all]) => [
    family,
    unique(all)
  ])
)
