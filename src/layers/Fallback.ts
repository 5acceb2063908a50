/**
 * Choosing between a Layer that uses the GPU and one that does not.
 *
 * ```ts
 * // Both Layers provide the application's own service, and only the first needs a GPU.
 * const Search = Fallback.preferGpu(GpuSearch, CpuSearch)
 * const { target } = yield* Effect.provide(Fallback.Selection, Search)
 * ```
 *
 * @module
 */
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import type * as CudaError from "../errors/CudaError.js"
import { type FallbackReason, fromError } from "../errors/FallbackReason.js"
import { toTagged } from "../errors/tagged.js"
import { mustBe } from "../errors/validate.js"
import type { Needs } from "../resources/Capability.js"
import { checkNeeds, decideChecked } from "../resources/capability/decide.js"
import { survey } from "../resources/capability/survey.js"
import type { Driver } from "../resources/Driver.js"
import { catchLayerCause, dropFailures, failuresOf, hasDefect, makeTag } from "../resources/internal/adapter/index.js"
import type { Tag } from "../resources/internal/adapter/types.js"
import { attempt } from "../resources/internal/bridge.js"

/** Which Layer was built. */
export interface Selection {
  /** Where the work runs. */
  readonly target: "gpu" | "cpu"
  /** Why it is the CPU. */
  readonly reason: Option.Option<FallbackReason>
}

/** The key of the service, which `preferGpu` and `requireGpu` provide. */
export const Selection: Tag<Selection> = makeTag<Selection>("effect-cuda/Selection")

/** The errors of a GPU Layer that can get past a fallback. */
export type Unhandled<E> = Exclude<
  E,
  | FallbackReason
  | CudaError.LibraryMissing
  | CudaError.DriverRuntimeFailure
  | CudaError.DeviceFault
  | CudaError.DeviceUnavailable
  | CudaError.UnsupportedHardware
  | CudaError.ModuleLoadFailure
  | CudaError.SymbolNotFound
  | CudaError.CompileFailure
>

const check = (needs: Needs) =>
  Effect.flatMap(
    attempt<ReturnType<typeof checkNeeds>, CudaError.InvalidArgument>(() => checkNeeds(needs)),
    (checked) => Effect.flatMap(survey, (report) => decideChecked(report, checked))
  )

/**
 * Builds `first`, then `layer`, and adds the selection. Under Effect 3 the simpler ways fall short: `Layer.map` drops all
 * of a cause except its first failure, and `Layer.merge` can hang if it is interrupted.
 */
const selected = <A, E, R, E2, R2>(
  first: Effect.Effect<unknown, E2, R2>,
  layer: Layer.Layer<A, E, R>,
  selection: Selection
) => Layer.provideMerge(Layer.succeed(Selection, selection), Layer.provide(layer, Layer.effectDiscard(first)))

/** It provides nothing, since it never builds, and so it can stand for any Layer. */
const failingLayer = <E>(cause: Cause.Cause<E>) =>
  Layer.effectDiscard(Effect.failCause(cause)) as Layer.Layer<unknown, E>

/** The types have no room for an `InvalidArgument`, so anything but a Layer is a defect. */
const givenLayer = <A, E, R>(argument: string, layer: Layer.Layer<A, E, R>): Layer.Layer<A, E, R> =>
  Layer.isLayer(layer) ? layer : failingLayer<never>(Cause.die(toTagged(mustBe(argument, "a Layer", layer))))

const onCpu = <A, E, R>(cpu: Layer.Layer<A, E, R>, reason: FallbackReason) => {
  const warning = Effect.logWarning(`effect-cuda is falling back from the GPU. ${reason.message}`)
  const annotated = Effect.annotateLogs(warning, "fallbackReason", reason.code)
  return selected(annotated, givenLayer("cpu", cpu), { target: "cpu", reason: Option.some(reason) })
}

/**
 * A Layer that fails closes its own scope before its failure is seen. `gpu` is always wrapped in another, so that this
 * holds for a fresh Layer too, which has no scope of its own.
 */
const gpuOr = <A, E, R, A2, E2, R2>(
  gpu: Layer.Layer<A, E, R>,
  needs: Needs | undefined,
  otherwise: (reason: FallbackReason) => Layer.Layer<A2, E2, R2>
) => {
  const checkFirst = needs === undefined ? Effect.void : check(needs)
  const onGpu = selected(checkFirst, givenLayer("gpu", gpu), { target: "gpu", reason: Option.none() })
  return catchLayerCause(onGpu, (cause): Layer.Layer<A2, E | E2 | CudaError.InvalidArgument, R2> => {
    // Layers that are built side by side can fail together. One failure with no reason is enough to stop.
    const rest = dropFailures(cause, (error) => Option.isSome(fromError(error)))
    const reason = fromError(failuresOf(cause)[0])
    if (Option.isSome(reason) && failuresOf(rest).length === 0 && !hasDefect(rest)) return otherwise(reason.value)
    return failingLayer(rest as Cause.Cause<E | CudaError.InvalidArgument>)
  })
}

/**
 * Builds `gpu`. If that fails with an error that has a `FallbackReason`, it releases what was built, logs a warning and
 * builds `cpu`. Other errors pass through. With `needs`, it first asks `Capability.decide`, and so needs `Driver`.
 * It provides the services that both Layers provide, and `Selection`.
 *
 * ```ts
 * const Search = Fallback.preferGpu(GpuSearch, CpuSearch, { minComputeCapability: { major: 8, minor: 0 } })
 * ```
 *
 * @function
 */
export const preferGpu = (<A, E, R, A2, E2, R2>(
  gpu: Layer.Layer<A, E, R>,
  cpu: Layer.Layer<A2, E2, R2>,
  needs?: Needs
) => gpuOr(gpu, needs, (reason) => onCpu(cpu, reason))) as {
  <A, E, R, A2, E2, R2>(
    gpu: Layer.Layer<A, E, R>,
    cpu: Layer.Layer<A2, E2, R2>
  ): Layer.Layer<Extract<A, A2> | Selection, Unhandled<E> | E2, R | R2>
  <A, E, R, A2, E2, R2>(
    gpu: Layer.Layer<A, E, R>,
    cpu: Layer.Layer<A2, E2, R2>,
    needs: Needs
  ): Layer.Layer<Extract<A, A2> | Selection, Unhandled<E> | E2 | CudaError.InvalidArgument, R | R2 | Driver>
}

/**
 * `preferGpu` with nothing to fall back to: it fails with the `FallbackReason`.
 *
 * ```ts
 * const Search = Fallback.requireGpu(GpuSearch)
 * ```
 *
 * @function
 */
export const requireGpu = (<A, E, R>(gpu: Layer.Layer<A, E, R>, needs?: Needs) =>
  gpuOr(gpu, needs, (reason) => failingLayer(Cause.fail(reason)))) as {
  <A, E, R>(gpu: Layer.Layer<A, E, R>): Layer.Layer<A | Selection, Unhandled<E> | FallbackReason, R>
  <A, E, R>(
    gpu: Layer.Layer<A, E, R>,
    needs: Needs
  ): Layer.Layer<A | Selection, Unhandled<E> | FallbackReason | CudaError.InvalidArgument, R | Driver>
}
