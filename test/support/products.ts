/** Matrix products on buffers of small integers, and what they must give by the definition. */
import { expect } from "@effect/vitest"
import { Effect } from "effect"
import { Blas, Cublas, type DeviceBuffer } from "effect-cuda"
import type { Layout } from "../../src/engine/blas/types.js"
import { bufferOf, numbersOf, seededIntegers } from "./numbers.js"

/** Gives a test's body `Blas`. Its buffers and graphs are released before the Layer is. */
export const withBlas =
  <A, E, R>(body: () => Effect.Effect<A, E, R>) =>
  () =>
    Effect.provide(Effect.scoped(body()), Cublas.layer())

const withDefaults = (layout: Layout) => {
  const { k, m, n, transposeA, transposeB } = layout
  const { lda = transposeA ? m : k, ldb = transposeB ? k : n, ldc = n } = layout
  const { strideA = lda * (transposeA ? k : m), strideB = ldb * (transposeB ? n : k), strideC = ldc * m } = layout
  const { alpha = 1, batch = 1, beta = 0 } = layout
  return { ...layout, lda, ldb, ldc, strideA, strideB, strideC, alpha, beta, batch }
}

const gelu = (x: number) => (x / 2) * (1 + Math.tanh(0.7978845608 * (x + 0.044715 * x * x * x)))

const activations = { none: (x: number) => x, relu: (x: number) => Math.max(x, 0), gelu }

export const expectedProduct = (
  layout: Layout,
  a: Array<number>,
  b: Array<number>,
  c: Array<number>,
  bias?: Array<number>
) => {
  const all = withDefaults(layout)
  const result = [...c]
  for (let index = 0; index < all.batch; index++) {
    for (let row = 0; row < all.m; row++) {
      for (let column = 0; column < all.n; column++) {
        let sum = 0
        for (let step = 0; step < all.k; step++) {
          const inA = all.transposeA ? step * all.lda + row : row * all.lda + step
          const inB = all.transposeB ? column * all.ldb + step : step * all.ldb + column
          sum += a[index * all.strideA + inA]! * b[index * all.strideB + inB]!
        }
        const inC = index * all.strideC + row * all.ldc + column
        result[inC] = activations[all.activation ?? "none"](
          all.alpha * sum + all.beta * c[inC]! + (bias?.[column] ?? 0)
        )
      }
    }
  }
  return result
}

/** A product of a shape, on buffers with room to spare, and the whole of `c` as it must be afterwards. */
export const productOf = ({ bias: hasBias, resultType, type, ...layout }: Blas.Shape, seed = 1) =>
  Effect.gen(function* () {
    const { batch, k, lda, ldb, ldc, m, n, strideA, strideB, strideC, transposeA, transposeB } = withDefaults(layout)
    const cType = resultType ?? (type === "i8" ? "i32" : type)
    const a = seededIntegers(seed, batch * strideA + lda * (transposeA ? k : m), 1)
    const b = seededIntegers(seed + 1, batch * strideB + ldb * (transposeB ? n : k), 2)
    const c = seededIntegers(seed + 2, batch * strideC + ldc * m, 3)
    const bias = hasBias ? seededIntegers(seed + 3, n, 3) : undefined
    const options = {
      ...layout,
      a: yield* bufferOf(type, a),
      b: yield* bufferOf(type, b),
      c: yield* bufferOf(cType, c),
      bias: bias && (yield* bufferOf(cType, bias))
    }
    return { options, expected: expectedProduct(layout, a, b, c, bias), before: c }
  })

/** Adding zero makes the two zeros one. */
export const expectHolds = (buffer: DeviceBuffer.DeviceBuffer, expected: Array<number>, label?: string) =>
  Effect.map(numbersOf(buffer), (found) =>
    expect(
      found.map((value) => value + 0),
      label
    ).toEqual(expected.map((value) => value + 0))
  )

export const checkProduct = (shape: Blas.Shape) =>
  Effect.gen(function* () {
    const { expected, options } = yield* productOf(shape)
    yield* Blas.matmul(options)
    yield* expectHolds(options.c, expected, JSON.stringify(shape))
  }).pipe(Effect.scoped)
