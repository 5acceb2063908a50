/** Choosing between a Layer that uses the GPU and one that does not. */
import * as Cause from "effect/Cause"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import type { Driver } from "../resources/Driver.js"
import type * as CudaError from "../errors/CudaError.js"
import { type FallbackReason, fromError } from "../errors/FallbackReason.js"
import type { Needs } from "../resources/Capability.js"
import { checkNeeds, decideChecked } from "../resources/capability/decide.js"
import { survey } from "../resources/capability/survey.js"
import { attempt } from "../resources/internal/bridge.js"

/** Which Layer was built. */
export interface Selection {
  readonly target: "gpu" | "cpu"
  /** Why it is the CPU. */
  readonly reason: Option.Option<FallbackReason>
}

export const Selection: Context.Tag<Selection, Selection> = Context.GenericTag<Selection>("effect-cuda/Selection")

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

/** `Layer.map` would do, but it drops all of a cause except its first failure. */
const selected = <A, E, R>(layer: Layer.Layer<A, E, R>, selection: Selection) =>
  Layer.merge(layer, Layer.succeed(Selection, selection))

/**
 * A Layer that fails closes its own scope before its failure is seen. `gpu` is always wrapped in another, so that this
 * holds for a fresh Layer too, which has no scope of its own.
 */
const gpuOr = <A, E, R, A2, E2, R2>(
  gpu: Layer.Layer<A, E, R>,
  needs: Needs | undefined,
  otherwise: (reason: FallbackReason) => Layer.Layer<A2, E2, R2>
) =>
  gpu.pipe(
    Layer.provide(Layer.effectDiscard(needs === undefined ? Effect.void : check(needs))),
    (layer) => selected(layer, { target: "gpu", reason: Option.none() }),
    Layer.catchAllCause((cause): Layer.Layer<A2, E | E2 | CudaError.InvalidArgument, R2> => {
      // Layers that are built side by side can fail together. One failure with no reason is enough to stop.
      const rest = Cause.flatMap(cause, (error) =>
        Option.isSome(fromError(error)) ? Cause.empty : Cause.fail(error as E | CudaError.InvalidArgument)
      )
      const reason = Option.flatMap(Cause.failureOption(cause), fromError)
      return Option.isNone(reason) || Cause.isFailure(rest) || Cause.isDie(rest)
        ? (Layer.failCause(rest) as Layer.Layer<A2, E | CudaError.InvalidArgument>)
        : otherwise(reason.value)
    })
  )

/**
 * Builds `gpu`. If that fails with an error that has a `FallbackReason`, it releases what was built, logs a warning and
 * builds `cpu`. Other errors pass through. With `needs`, it first asks `Capability.decide`, and so needs `Driver`.
 * It provides the services that both Layers provide, and `Selection`.
 */
export const preferGpu = (<A, E, R, A2, E2, R2>(
  gpu: Layer.Layer<A, E, R>,
  cpu: Layer.Layer<A2, E2, R2>,
  needs?: Needs
) =>
  gpuOr(gpu, needs, (reason) =>
    Effect.logWarning(`effect-cuda is falling back from the GPU. ${reason.message}`).pipe(
      Effect.annotateLogs("fallbackReason", reason.code),
      Effect.as(selected(cpu, { target: "cpu", reason: Option.some(reason) })),
      Layer.unwrapEffect
    )
  )) as {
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

/** `preferGpu` with nothing to fall back to: it fails with the `FallbackReason`. */
export const requireGpu = (<A, E, R>(gpu: Layer.Layer<A, E, R>, needs?: Needs) => gpuOr(gpu, needs, Layer.fail)) as {
  <A, E, R>(gpu: Layer.Layer<A, E, R>): Layer.Layer<A | Selection, Unhandled<E> | FallbackReason, R>
  <A, E, R>(
    gpu: Layer.Layer<A, E, R>,
    needs: Needs
  ): Layer.Layer<A | Selection, Unhandled<E> | FallbackReason | CudaError.InvalidArgument, R | Driver>
}
