/**
 * Matrix products on the GPU. `Cublas.layer()` provides the service. Under `MockDriver` the same Layer computes on the
 * CPU. Matrices are row-major: a buffer holds one row after another.
 *
 * ```ts
 * // a is 2 × 3, b is 3 × 4 and c is 2 × 4.
 * yield* Blas.matmul({ a, b, c, m: 2, n: 4, k: 3 })
 * ```
 *
 * @module
 */
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import { productCommand } from "../engine/blas/command.js"
import type { Handle } from "../engine/blas/Handle.js"
import { Handles } from "../engine/blas/Handles.js"
import type { Plan } from "../engine/blas/Plan.js"
import { BEST_ALIGNMENT, type Product, productOf } from "../engine/blas/product.js"
import {
  isEmpty,
  layoutOptions,
  resultTypes,
  type Shape as CheckedShape,
  shapeOf,
  spanOf
} from "../engine/blas/shape.js"
import type { InputType, Layout, ResultType } from "../engine/blas/types.js"
import type { ContextImpl } from "../engine/context/Context.js"
import { bytesPerElement } from "../engine/memory/elements.js"
import { recordingOf } from "../engine/stream/Route.js"
import type { AnyLibraryMissing, ResourceError } from "../errors/CudaError.js"
import { flag, instance, knownOptions, list, mustBe, named } from "../errors/validate.js"
import { withTemporaryIn } from "./buffer/allocate.js"
import type { CudaContext } from "./CudaContext.js"
import type { DeviceBuffer } from "./DeviceBuffer.js"
import type { Caller } from "./internal/adapter/index.js"
import { BlasTag } from "./internal/blasTag.js"
import { run, traced, withChecks } from "./internal/bridge.js"
import { startCommand } from "./internal/launches.js"
import { contextIn, outsideCapture, requiredService, routeOf } from "./internal/services.js"

export type { InputType, ResultType } from "../engine/blas/types.js"

/** The library that multiplies. It has no public members: use `matmul`. */
export interface Blas {
  readonly _tag: "Blas"
}

/** `c = activation(alpha × a × b + beta × c + bias)`. A buffer may be longer than its matrix: take a slice to start later. */
export interface Matmul<T extends InputType = InputType, R extends ResultType<T> = ResultType<T>> extends Layout {
  /** The left matrix, of `m` rows and `k` columns. */
  readonly a: DeviceBuffer<T>
  /** The right matrix, of `k` rows and `n` columns. */
  readonly b: DeviceBuffer<NoInfer<T>>
  /**
   * The result, of `m` rows and `n` columns. It has the type of `a`, or `f32` for `f16` and `bf16`. For `i8` it has
   * `i32`. It must overlap no input.
   */
  readonly c: DeviceBuffer<R>
  /** `n` elements, which are added to every row. A slice must start at a multiple of 16 bytes. */
  readonly bias?: DeviceBuffer<NoInfer<R>> | undefined
}

/** A product with element types in place of its buffers. */
export interface Shape extends Layout {
  /** That of `a` and `b`. */
  readonly type: InputType
  /** That of `c`. The default is `type`, or `i32` for `i8`. */
  readonly resultType?: ResultType | undefined
  /** Whether the product has a bias. */
  readonly bias?: boolean | undefined
}

type Multiplying = Effect.Effect<void, ResourceError | AnyLibraryMissing>

const handlesIn = (caller: Caller): Handles =>
  instance("Blas", Handles, "the service that `Cublas.layer` provides", requiredService(caller, BlasTag))

const queue = (handle: Handle, plan: Plan, product: Product): Multiplying =>
  withChecks((caller) => startCommand(routeOf(caller), productCommand(handle, plan, product)))

/** Loads a product's kernels without writing `c`, by running it into a temporary buffer that is aligned like `c`. */
const rehearse = (handle: Handle, plan: Plan, product: Product): Multiplying => {
  const { c, shape } = product
  const start = (c.raw % BEST_ALIGNMENT) / bytesPerElement(c.type)
  const length = start + spanOf(shape.c, shape.batch)
  return withTemporaryIn(c.context, c.type, length, (spare) =>
    withChecks(() => queue(handle, plan, { ...product, c: spare.slice(start, length) }))
  )
}

/** The first product of its shape. A graph is built on the event loop's thread, so there its kernels are loaded first. */
const multiplyFirst = (handles: Handles, product: Product, isCaptured: boolean): Multiplying =>
  Effect.gen(function* () {
    const handle = yield* run<Handle, ResourceError | AnyLibraryMissing>(() => handles.get(product.c.context))
    const plan = yield* run(() => handle.plan(product))
    if (isCaptured && !plan.isWarm) yield* outsideCapture(rehearse(handle, plan, product))
    yield* queue(handle, plan, product)
  })

/**
 * Queues a product on the fiber's stream, behind earlier work on its buffers from any stream. It does not wait for the
 * product. Sums are made in `f32`, or in `f64` or `i32` for those results.
 *
 * The first product of each shape waits while cuBLAS loads its kernels on another thread. See `warmUp`.
 *
 * ```ts
 * // A linear layer, with PyTorch's layout of the weight.
 * yield* Blas.matmul({ a: x, b: weights, c: y, m: 8, n: 3072, k: 768, transposeB: true, bias, activation: "gelu" })
 * ```
 */
export const matmul = <T extends InputType, R extends ResultType<T>>(
  options: Matmul<T, R>
): Effect.Effect<void, ResourceError | AnyLibraryMissing, Blas> =>
  withChecks((caller) => {
    const handles = handlesIn(caller)
    const product = productOf(options)
    if (isEmpty(product.shape)) return Exit.void
    const route = routeOf(caller)
    const handle = handles.known(product.c.context)
    const plan = handle?.knownPlan(product)
    if (handle !== undefined && plan?.isWarm === true) return startCommand(route, productCommand(handle, plan, product))
    return multiplyFirst(handles, product, recordingOf(route) !== undefined)
  })

const shapeOptions = { type: true, resultType: true, bias: true, ...layoutOptions } as const

const checkShape = (shape: Shape): CheckedShape => {
  const { bias, type } = knownOptions("options", shape, shapeOptions)
  const allowed: ReadonlyArray<ResultType> = named<ReadonlyArray<ResultType>>("type", resultTypes, type)
  const resultType = shape.resultType ?? resultTypes[type][0]
  if (!allowed.includes(resultType)) throw mustBe("resultType", `${allowed.join(" or ")} for ${type}`, resultType)
  return shapeOf(shape, type, resultType, flag("bias", bias))
}

const multiplyTemporaries = (handles: Handles, context: ContextImpl, shape: CheckedShape): Multiplying => {
  const { batch, hasBias, resultType, type } = shape
  return withTemporaryIn(context, type, spanOf(shape.a, batch), (a) =>
    withTemporaryIn(context, type, spanOf(shape.b, batch), (b) =>
      withTemporaryIn(context, resultType, spanOf(shape.c, batch), (c) =>
        withTemporaryIn(context, resultType, shape.c.columns, (bias) =>
          multiplyFirst(handles, { shape, a, b, c, bias: hasBias ? bias : undefined }, false)
        )
      )
    )
  )
}

/**
 * Loads cuBLAS, and the kernels for these shapes, by running each once on temporary buffers. Loading waits for running
 * kernels and holds up new work meanwhile, so do this before serving. With no shapes it only loads the library.
 *
 * ```ts
 * yield* Blas.warmUp([1, 2, 4, 8].map((m) => ({ type: "bf16", m, n: 3072, k: 768, bias: true })))
 * ```
 */
export const warmUp = (
  shapes: ReadonlyArray<Shape> = []
): Effect.Effect<void, ResourceError | AnyLibraryMissing, Blas | CudaContext> =>
  withChecks((caller) => {
    const handles = handlesIn(caller)
    const context = contextIn(caller)
    const checked = Array.from(list("shapes", shapes), checkShape).filter((shape) => !isEmpty(shape))
    const loading = run<Handle, ResourceError | AnyLibraryMissing>(() => handles.get(context))
    const warming = Effect.forEach(checked, (shape) => multiplyTemporaries(handles, context, shape), { discard: true })
    return outsideCapture(Effect.andThen(loading, warming))
  }).pipe(traced("Blas.warmUp"))
