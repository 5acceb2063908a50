/**
 * A model's weights, from safetensors files to the device. That format, which Hugging Face uses, holds named arrays
 * called tensors.
 *
 * ```ts
 * const weights = yield* Safetensors.load("models/gpt2")
 * const { buffer, shape } = weights.get("wte.weight")!
 * ```
 *
 * @module
 */
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import { refuseInCapture } from "../engine/graph/Recording.js"
import { bytesPerElement } from "../engine/memory/elements.js"
import type { DeviceRange } from "../engine/memory/ranges.js"
import type {
  FileFailure,
  InvalidArgument,
  ModuleLoadFailure,
  ResourceError,
  SymbolNotFound
} from "../errors/CudaError.js"
import { ArgumentError } from "../errors/thrown.js"
import { knownOptions, mustBe, show } from "../errors/validate.js"
import { withTemporaryIn } from "./buffer/allocate.js"
import type { CudaContext } from "./CudaContext.js"
import type { DeviceBuffer } from "./DeviceBuffer.js"
import type { ElementType } from "./Element.js"
import { convert } from "./Elementwise.js"
import { allOrNothing, checkPath } from "./files/loading.js"
import { checkProgress, type ProgressOptions } from "./files/progress.js"
import { reading, readPiece, type Transfer, transferAll } from "./files/transfer.js"
import { failure, traced, withChecks } from "./internal/bridge.js"
import { contextIn, routeOf } from "./internal/services.js"
import { typedBuffer } from "./internal/typedBuffer.js"
import { entriesAt } from "./safetensors/checkpoint.js"
import { type Entry, storedTypeOf } from "./safetensors/header.js"

/** One named array of a model, on the device. */
export interface Tensor<T extends ElementType = ElementType> {
  /** Its elements, row-major. A type that no buffer has, such as fp8, comes as bytes in `u8`. */
  readonly buffer: DeviceBuffer<T>
  /** Its size along each dimension, outermost first. It is empty for a scalar. */
  readonly shape: ReadonlyArray<number>
  /** Its type in the file, such as `BF16` or `F8_E4M3`. */
  readonly dtype: string
}

/**
 * The types that a load can convert between.
 *
 * @inline
 */
type FloatType = "f16" | "bf16" | "f32" | "f64"

/** Which tensors to load, and as what type. */
export interface Options<E = never, R = never> extends ProgressOptions<E, R> {
  /** Loads only the tensors of these names, which must all be there, or those whose names pass this test. */
  readonly only?: ReadonlyArray<string> | ((name: string) => boolean) | undefined
  /** Converts every tensor to this type as it arrives, with no room needed for the original. All must be floats. */
  readonly as?: FloatType | undefined
}

type LoadError = FileFailure | ResourceError | ModuleLoadFailure | SymbolNotFound

const isFloat = (type: unknown): boolean => type === "f16" || type === "bf16" || type === "f32" || type === "f64"

const checkOptions = (options: Options<unknown, unknown>): void => {
  const { as, only } = knownOptions("options", options, { only: true, as: true, onProgress: true })
  checkProgress(options)
  if (as !== undefined && !isFloat(as)) throw mustBe("as", "f16, bf16, f32 or f64", as)
  const isNames = Array.isArray(only) && Array.from(only).every((name) => typeof name === "string")
  if (only !== undefined && typeof only !== "function" && !isNames)
    throw mustBe("only", "an array of names, or a function", only)
}

const checkType = (
  entry: Entry,
  as: FloatType | undefined
): Effect.Effect<ElementType, FileFailure | InvalidArgument> =>
  Effect.flatMap(storedTypeOf(entry), (stored) => {
    if (as === undefined || isFloat(stored)) return Effect.succeed(stored)
    const problem = `cannot convert the tensor ${show(entry.name)}, which is ${entry.dtype}. Leave it out with \`only\``
    return failure<InvalidArgument>(new ArgumentError("as", problem))
  })

/** Reads each piece into a temporary buffer, and converts it from there. */
const converting = ({ end, file, start }: Entry, stored: ElementType, to: DeviceRange): Transfer<LoadError> => ({
  bytes: end - start,
  move: (offset, host) => {
    const size = bytesPerElement(stored)
    const part = to.slice(offset / size, (offset + host.length) / size)
    return withTemporaryIn(to.context, stored, part.length, (piece) =>
      Effect.andThen(
        readPiece(file, start + offset, host, piece),
        convert({ from: typedBuffer(piece), to: typedBuffer(part) })
      )
    )
  }
})

/**
 * Loads a `.safetensors` file, the `.index.json` of a sharded checkpoint, or a folder that holds one of those. Each tensor
 * gets a buffer of its own, which lives until the scope closes. Every header is checked before anything is allocated, and
 * after a failure or an interruption nothing stays allocated. Only `as` can give `ModuleLoadFailure` or `SymbolNotFound`.
 *
 * ```ts
 * const weights = yield* Safetensors.load("models/gpt2", {
 *   as: "bf16",
 *   onProgress: ({ bytes, totalBytes }) => Effect.logDebug(`${bytes} of ${totalBytes} bytes`)
 * })
 * ```
 *
 * @function
 */
export const load: {
  <T extends FloatType, E = never, R = never>(
    path: string | URL,
    options: Options<E, R> & {
      /** The type that every tensor is converted to. */
      readonly as: T
    }
  ): Effect.Effect<
    ReadonlyMap<string, Tensor<T>>,
    E | FileFailure | ResourceError | ModuleLoadFailure | SymbolNotFound,
    R | CudaContext | Scope
  >
  <E = never, R = never>(
    path: string | URL,
    options?: Options<E, R>
  ): Effect.Effect<
    ReadonlyMap<string, Tensor>,
    E | FileFailure | ResourceError | ModuleLoadFailure | SymbolNotFound,
    R | CudaContext | Scope
  >
} = <T extends ElementType, E, R>(path: string | URL, options: Options<E, R> = {}) =>
  withChecks((caller) => {
    refuseInCapture(routeOf(caller), "Safetensors.load")
    const context = contextIn(caller)
    const checkedPath = checkPath(path)
    checkOptions(options)
    return allOrNothing((allocate) =>
      Effect.gen(function* () {
        const entries = yield* entriesAt(checkedPath, options.only)
        const checked = yield* Effect.forEach(entries, (entry) =>
          Effect.map(checkType(entry, options.as), (stored) => ({ entry, stored }))
        )
        const tensors = new Map<string, Tensor<T>>()
        const transfers: Array<Transfer<LoadError>> = []
        for (const { entry, stored } of checked) {
          const { dtype, end, file, name, shape, start } = entry
          const buffer = yield* allocate(options.as ?? stored, (end - start) / bytesPerElement(stored))
          tensors.set(name, { buffer: typedBuffer<T>(buffer), shape, dtype })
          transfers.push(buffer.type === stored ? reading(file, start, buffer) : converting(entry, stored, buffer))
        }
        yield* transferAll(context, transfers, options)
        return tensors
      })
    )
  }).pipe(traced("Safetensors.load"))
