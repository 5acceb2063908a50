/**
 * A reduction joins many elements into one value: a sum or its kin, over a buffer or over each of its rows. The same
 * input gives the same bits in every run.
 *
 * With no `to`, a reduction waits and gives its value. With one it is queued like a launch, and can be captured.
 *
 * `sum`, `min`, `max` and `argmax` need no compiler. Each loads its kernel at first use, which is what can give
 * `ModuleLoadFailure` or `SymbolNotFound`.
 *
 * ```ts
 * const total = yield* Reduction.sum(scores)
 * yield* Reduction.argmax({ from: logits, to: tokens, rows: tokens.length })
 * ```
 *
 * @module
 */
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import type { Inspectable } from "effect/Inspectable"
import type { Pipeable } from "effect/Pipeable"
import type { Scope } from "effect/Scope"
import { checkReduction } from "../compiler/expressions/definition.js"
import type { Operation } from "../compiler/expressions/readyMade.js"
import { reductionSource } from "../compiler/expressions/reductionSource.js"
import { readyMadeReduction } from "../engine/expressions/readyMade.js"
import { ReductionImpl, rowLengthOf } from "../engine/expressions/Reduction.js"
import type { Arguments as Given } from "../engine/expressions/variables.js"
import { refuseInCapture } from "../engine/graph/Recording.js"
import { type DeviceRange, deviceRange, typedRange } from "../engine/memory/ranges.js"
import type { ModuleLoadFailure, ResourceError, SymbolNotFound } from "../errors/CudaError.js"
import { ArgumentError } from "../errors/thrown.js"
import { instance, knownOptions, record } from "../errors/validate.js"
import { withTemporaryIn } from "./buffer/allocate.js"
import type { CompileError, Compiler, Options } from "./Compiler.js"
import type { CudaContext } from "./CudaContext.js"
import { type DeviceBuffer, get } from "./DeviceBuffer.js"
import type { ElementType, Value } from "./Element.js"
import type { Arguments, Types } from "./Elementwise.js"
import { withChecks } from "./internal/bridge.js"
import { compileKernels, withReadyMade } from "./internal/expressions.js"
import { startCommand } from "./internal/launches.js"
import { routeOf } from "./internal/services.js"
import { typedBuffer } from "./internal/typedBuffer.js"

declare const Takes: unique symbol

/** A reduction in one context, which takes the named arguments `Args` and gives elements of `Output`. */
export interface Reduction<in Args = never, out Output extends ElementType = ElementType>
  extends Pipeable, Inspectable {
  readonly _tag: "Reduction"
  /** The context that it is loaded in. */
  readonly context: CudaContext
  readonly [Takes]?: (args: Args) => Output
}

/**
 * What a reduction takes, and how it joins the elements. The expressions are CUDA C++, and see `f16` and `bf16` as
 * `float`. They are code, so never build one from a request's text. No input or scalar can be named `i`, `n`, `result`,
 * `to` or `rows`.
 */
export interface Definition<
  Inputs extends Types = Types,
  Output extends ElementType = ElementType,
  Scalars extends Types = Types
> {
  /** The buffers that `map` reads an element of. */
  readonly inputs: Inputs
  /** Values that `map` and `finish` can use. */
  readonly scalars?: Scalars | undefined
  /** The type of a result. */
  readonly output: Output
  /** The type of the values that are joined. The default is `output`, or `i32` if that is a smaller integer. */
  readonly accumulator?: ElementType | undefined
  /** One element's value. It also has `i`, the element's index in its row, and `n`, the row's length. */
  readonly map: string
  /** Joins the values `a` and `b`. Neither their order nor their grouping may matter, except to rounding. */
  readonly reduce: string
  /** The value that changes nothing when it is joined, such as `0` for a sum. An empty row has it. */
  readonly identity: string
  /** Makes a row's result from its joined values, which are in `result`. It also has `n`. The default is `result`. */
  readonly finish?: string | undefined
  /** Goes before the kernels, for `#include`s and `__device__` functions. */
  readonly preamble?: string | undefined
}

/**
 * Where the results go.
 *
 * @inline
 */
type Into<T extends ElementType> = {
  /** It has one element for each row. */
  readonly to: DeviceBuffer<T>
  /** How many rows of equal length the input has. The default is 1. */
  readonly rows?: number | undefined
}

/**
 * Compiles a reduction, which is unloaded when the scope closes. `options` are the compiler's.
 *
 * ```ts
 * const distance = yield* Reduction.make({
 *   inputs: { x: "f32", y: "f32" },
 *   output: "f32",
 *   map: "(x - y) * (x - y)",
 *   reduce: "a + b",
 *   identity: "0",
 *   finish: "sqrtf(result)"
 * })
 * const value = yield* Reduction.run(distance, { x, y })
 * ```
 */
export const make = <const Inputs extends Types, Output extends ElementType, const Scalars extends Types = {}>(
  definition: Definition<Inputs, Output, Scalars>,
  options: Options = {}
): Effect.Effect<
  Reduction<Arguments<NoInfer<Inputs>, NoInfer<Scalars>>, NoInfer<Output>>,
  CompileError | ModuleLoadFailure | ResourceError | SymbolNotFound,
  Compiler | CudaContext | Scope
> =>
  withChecks(() => {
    const checked = checkReduction(definition)
    return compileKernels(
      (macros) => reductionSource(checked, macros),
      options,
      (module) => ReductionImpl.in(module, checked)
    )
  })

const queue = (self: ReductionImpl, args: Given): Effect.Effect<void, ResourceError> =>
  withChecks((caller) => {
    const command = self.commandFor(args)
    return command === undefined ? Exit.void : startCommand(routeOf(caller), command)
  })

const valueOf = (self: ReductionImpl, args: Given): Effect.Effect<unknown, ResourceError> =>
  withChecks((caller) => {
    refuseInCapture(routeOf(caller), "A reduction with no `to`")
    if ((args["rows"] ?? 1) !== 1)
      throw new ArgumentError("to", "must be given with `rows`, as a buffer of one element for each row")
    return withTemporaryIn(self.context, self.definition.output, 1, (to) =>
      Effect.andThen(queue(self, { ...args, to }), get(typedBuffer(to), 0))
    )
  })

const start = (self: ReductionImpl, args: Given) => (args["to"] === undefined ? valueOf(self, args) : queue(self, args))

/**
 * Runs a reduction from `make`. Its inputs must all have one length.
 *
 * ```ts
 * const positives = yield* Reduction.make({
 *   inputs: { x: "f32" },
 *   output: "i32",
 *   map: "x > 0",
 *   reduce: "a + b",
 *   identity: "0"
 * })
 * const count = yield* Reduction.run(positives, { x })
 * ```
 *
 * @function
 */
export const run: {
  <Args, Output extends ElementType>(
    reduction: Reduction<Args, Output>,
    args: NoInfer<Args & Into<Output>>
  ): Effect.Effect<void, ResourceError>
  <Args, Output extends ElementType>(
    reduction: Reduction<Args, Output>,
    args: NoInfer<
      Args & {
        /** Without it, the effect waits and gives the value. */
        readonly to?: undefined
      }
    >
  ): Effect.Effect<Value<Output>, ResourceError>
} = <A>(reduction: Reduction, args: Given) =>
  withChecks(() => {
    const self = instance("reduction", ReductionImpl, "made by `Reduction.make`", reduction)
    return start(self, record("arguments", args)) as Effect.Effect<A, ResourceError>
  })

/**
 * The arguments of a ready-made reduction that leaves its results on the device.
 *
 * @inline
 */
type Rows<T extends ElementType, Output extends ElementType> = Into<Output> & {
  /** The elements, row after row. */
  readonly from: DeviceBuffer<T>
}

type ReadyMade<A> = Effect.Effect<A, ResourceError | ModuleLoadFailure | SymbolNotFound>

interface Request extends Given {
  readonly from: DeviceRange
  readonly to?: unknown
  readonly rows?: unknown
}

const requestOf = (given: object): Request => {
  // A resource of another kind, or from another copy of the package, is a wrong buffer and not a set of options.
  const isOptions = typeof given === "object" && given !== null && !("_tag" in given)
  const options: Given = isOptions
    ? knownOptions("options", given as Given, { from: true, to: true, rows: true })
    : { from: given }
  const from = deviceRange(options["from"], "from")
  from.assertLive("from")
  return { ...options, from }
}

const startReadyMade = <A>(operation: Operation, request: Request): ReadyMade<A> => {
  const { context, type } = request.from
  return withReadyMade(readyMadeReduction(context, operation, type), (kernel) => start(kernel, request)) as ReadyMade<A>
}

/** Gives the rows' length. */
const assertNoEmptyRow = (name: string, { from, rows }: Request): number => {
  const length = rowLengthOf(rows ?? 1, from)
  if (length > 0 || rows === 0) return length
  throw new ArgumentError("from", `has no elements, so it has no ${name}`)
}

/** The type of a sum: `f32` for the floats but `f64`, `i64` for signed integers, and `u64` for the rest. */
export type SumType<T extends ElementType> = T extends "f64"
  ? "f64"
  : T extends "f16" | "bf16" | "f32"
    ? "f32"
    : T extends "i8" | "i16" | "i32" | "i64"
      ? "i64"
      : "u64"

/**
 * The sum, which is 0 for no elements. Integers wrap at 64 bits, and a `bool` counts as 0 or 1.
 *
 * ```ts
 * const total = yield* Reduction.sum(scores)
 * yield* Reduction.sum({ from: scores, to: y, rows: y.length })
 * ```
 *
 * @function
 */
export const sum: {
  <T extends ElementType>(
    from: DeviceBuffer<T>
  ): Effect.Effect<Value<SumType<T>>, ResourceError | ModuleLoadFailure | SymbolNotFound>
  <T extends ElementType>(
    options: Rows<T, SumType<T>>
  ): Effect.Effect<void, ResourceError | ModuleLoadFailure | SymbolNotFound>
} = <A>(given: object) => withChecks(() => startReadyMade<A>("sum", requestOf(given)))

const extreme =
  (operation: "min" | "max") =>
  <A>(given: object) =>
    withChecks(() => {
      const request = requestOf(given)
      assertNoEmptyRow(operation, request)
      return startReadyMade<A>(operation, request)
    })

/**
 * The least element, or NaN if any is NaN. No elements is an `InvalidArgument`.
 *
 * ```ts
 * const lowest = yield* Reduction.min(scores)
 * ```
 *
 * @function
 */
export const min: {
  <T extends ElementType>(
    from: DeviceBuffer<T>
  ): Effect.Effect<Value<T>, ResourceError | ModuleLoadFailure | SymbolNotFound>
  <T extends ElementType>(
    options: Rows<T, NoInfer<T>>
  ): Effect.Effect<void, ResourceError | ModuleLoadFailure | SymbolNotFound>
} = extreme("min")

/**
 * The greatest element, or NaN if any is NaN. No elements is an `InvalidArgument`.
 *
 * ```ts
 * const highest = yield* Reduction.max(scores)
 * ```
 *
 * @function
 */
export const max: {
  <T extends ElementType>(
    from: DeviceBuffer<T>
  ): Effect.Effect<Value<T>, ResourceError | ModuleLoadFailure | SymbolNotFound>
  <T extends ElementType>(
    options: Rows<T, NoInfer<T>>
  ): Effect.Effect<void, ResourceError | ModuleLoadFailure | SymbolNotFound>
} = extreme("max")

/** For each type that can hold an index: the unsigned type of its size, and the longest row that it can index. */
const indexTypes = {
  i32: { bits: "u32", operation: "argmax32", maxLength: 2 ** 31 },
  u32: { bits: "u32", operation: "argmax32", maxLength: 2 ** 32 },
  i64: { bits: "u64", operation: "argmax64", maxLength: Infinity },
  u64: { bits: "u64", operation: "argmax64", maxLength: Infinity }
} as const

/**
 * The index of the greatest element in its row. Of equal ones it is the first, and if any is NaN it is the first of
 * those. No elements is an `InvalidArgument`.
 *
 * ```ts
 * const token = yield* Reduction.argmax(logits)
 * ```
 *
 * @function
 */
export const argmax: {
  (from: DeviceBuffer): Effect.Effect<number, ResourceError | ModuleLoadFailure | SymbolNotFound>
  (
    options: Rows<ElementType, "i32" | "u32" | "i64" | "u64">
  ): Effect.Effect<void, ResourceError | ModuleLoadFailure | SymbolNotFound>
} = <A>(given: object) =>
  withChecks(() => {
    const request = requestOf(given)
    const rowLength = assertNoEmptyRow("argmax", request)
    if (request.to === undefined) return Effect.map(startReadyMade<bigint>("argmax64", request), Number) as ReadyMade<A>
    const to = typedRange(request.to, "to", Object.keys(indexTypes))
    const { bits, maxLength, operation } = indexTypes[to.type as keyof typeof indexTypes]
    if (rowLength > maxLength)
      throw new ArgumentError("to", `cannot hold an index into ${rowLength} elements. Use a buffer of i64`)
    return startReadyMade<A>(operation, { ...request, to: to.as(bits) })
  })
