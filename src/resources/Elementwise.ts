/**
 * Kernels that do the same to every element, from a line of CUDA C++.
 *
 * ```ts
 * const saxpy = yield* Elementwise.make({
 *   inputs: { x: "f32" },
 *   outputs: { y: "f32" },
 *   scalars: { a: "f32" },
 *   body: "y += a * x"
 * })
 * yield* Elementwise.run(saxpy, { x, y, a: 2 })
 * ```
 *
 * @module
 */
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import type { Inspectable } from "effect/Inspectable"
import type { Pipeable } from "effect/Pipeable"
import type { Scope } from "effect/Scope"
import { checkElementwise } from "../compiler/expressions/definition.js"
import { elementwiseSource } from "../compiler/expressions/elementwiseSource.js"
import { ElementwiseImpl } from "../engine/expressions/Elementwise.js"
import { readyMadeConversion } from "../engine/expressions/readyMade.js"
import type { Arguments as Given } from "../engine/expressions/variables.js"
import { assertInSameContext, deviceRange } from "../engine/memory/ranges.js"
import type { ModuleLoadFailure, ResourceError, SymbolNotFound } from "../errors/CudaError.js"
import { instance, knownOptions } from "../errors/validate.js"
import type { CompileError, Compiler, Options } from "./Compiler.js"
import type { CudaContext } from "./CudaContext.js"
import { copy, type DeviceBuffer } from "./DeviceBuffer.js"
import type { ElementType, Scalar } from "./Element.js"
import { withChecks } from "./internal/bridge.js"
import { compileKernels, withReadyMade } from "./internal/expressions.js"
import { launch } from "./Kernel.js"

declare const Takes: unique symbol

/** An elementwise kernel in one context, which takes the named arguments `Args`. */
export interface Elementwise<in Args = never> extends Pipeable, Inspectable {
  readonly _tag: "Elementwise"
  /** The context that it is loaded in. */
  readonly context: CudaContext
  readonly [Takes]?: (args: Args) => void
}

/** Names, each with its element type. A name is a C identifier other than `i` and `n`. */
export type Types = Readonly<Record<string, ElementType>>

/** What an elementwise kernel takes, and what it does to each element. */
export interface Definition<
  Inputs extends Types = Types,
  Outputs extends Types = Types,
  Scalars extends Types = Types
> {
  /** The buffers that the body reads an element of. */
  readonly inputs?: Inputs | undefined
  /** The buffers that it writes an element of. Each starts with the value that the buffer holds. */
  readonly outputs: Outputs
  /** Values that are the same for every element. */
  readonly scalars?: Scalars | undefined
  /**
   * CUDA C++ statements. They also have `i`, the element's index, and `n`, the length. They see `f16` and `bf16` as
   * `float`. This is code, so never build it from a request's text: pass values as scalars.
   */
  readonly body: string
  /** Goes before the kernel, for `#include`s and `__device__` functions. */
  readonly preamble?: string | undefined
}

/** A buffer for each of `Buffers`, and a value for each of `Scalars`. */
export type Arguments<Buffers extends Types, Scalars extends Types> = {
  readonly [Name in keyof Buffers]: DeviceBuffer<Buffers[Name]>
} & { readonly [Name in keyof Scalars]: Scalar<Scalars[Name]> }

/**
 * Compiles a kernel, which is unloaded when the scope closes. `options` are the compiler's.
 *
 * ```ts
 * const relu = yield* Elementwise.make({ inputs: { x: "f32" }, outputs: { y: "f32" }, body: "y = fmaxf(x, 0)" })
 * ```
 */
export const make = <const Outputs extends Types, const Inputs extends Types = {}, const Scalars extends Types = {}>(
  definition: Definition<Inputs, Outputs, Scalars>,
  options: Options = {}
): Effect.Effect<
  Elementwise<Arguments<NoInfer<Inputs & Outputs>, NoInfer<Scalars>>>,
  CompileError | ModuleLoadFailure | ResourceError | SymbolNotFound,
  Compiler | CudaContext | Scope
> =>
  withChecks(() => {
    const checked = checkElementwise(definition)
    return compileKernels(
      (macros) => elementwiseSource(checked, macros),
      options,
      (module) => ElementwiseImpl.in(module, checked)
    )
  })

const start = (self: ElementwiseImpl, args: Given): Effect.Effect<void, ResourceError> => {
  const checked = self.launchFor(args)
  return checked === undefined
    ? Exit.void
    : launch<ReadonlyArray<unknown>>(self.kernel, checked.config, ...checked.args)
}

/**
 * Queues the kernel, as `Kernel.launch` does. The buffers must all have one length. An output may be the same buffer as
 * an input, but any other overlap is refused.
 *
 * ```ts
 * const scale = yield* Elementwise.make({ outputs: { y: "f32" }, scalars: { factor: "f32" }, body: "y *= factor" })
 * yield* Elementwise.run(scale, { y, factor: 0.5 })
 * ```
 */
export const run = <Args>(kernel: Elementwise<Args>, args: NoInfer<Args>): Effect.Effect<void, ResourceError> =>
  withChecks(() => start(instance("kernel", ElementwiseImpl, "made by `Elementwise.make`", kernel), args as Given))

/**
 * Queues a conversion between buffers of one length and of any two element types. It needs no compiler.
 *
 * A float result is the nearest one, ties to even. A float becomes an integer by dropping its fraction: one that is out
 * of range gives the nearest limit, and NaN gives 0. Between integers the value wraps. A `bool` is true for all but zero.
 *
 * ```ts
 * const half = yield* DeviceBuffer.make("bf16", weights.length)
 * yield* Elementwise.convert({ from: weights, to: half })
 * ```
 */
export const convert = (options: {
  /** What is read. */
  readonly from: DeviceBuffer
  /** What is written. */
  readonly to: DeviceBuffer
}): Effect.Effect<void, ResourceError | ModuleLoadFailure | SymbolNotFound> =>
  withChecks(() => {
    knownOptions("options", options, { from: true, to: true })
    const from = deviceRange(options.from, "from")
    const to = deviceRange(options.to, "to")
    from.assertLive("from")
    to.assertLive("to")
    assertInSameContext("from", from, "to", to)
    if (from.type !== to.type) {
      return withReadyMade(readyMadeConversion(to.context, from.type, to.type), (kernel) => start(kernel, { from, to }))
    }
    return from.raw === to.raw && from.length === to.length ? Effect.void : copy({ from: options.from, to: options.to })
  })
