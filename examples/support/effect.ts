/**
 * The examples run under Effect 3 and Effect 4, which spell these two things differently. An application has one
 * version, and writes that version's spelling in place of each.
 */
import { Context, type Effect, Layer, type Scope } from "effect"

type Key<Service> = Context.Tag<Service, Service>

const spelt = <A>(module: object, in3: string, in4: string) => Reflect.get(module, in3 in module ? in3 : in4) as A

/** The key of a service: `Context.GenericTag` in Effect 3, and `Context.Service` in Effect 4. */
export const service = spelt<<Service>(key: string) => Key<Service>>(Context, "GenericTag", "Service")

/** A Layer whose service holds resources: `Layer.scoped` in Effect 3, and `Layer.effect` in Effect 4. */
export const scopedLayer = spelt<
  <Service, E, R>(
    key: Key<Service>,
    make: Effect.Effect<Service, E, R>
  ) => Layer.Layer<Service, E, Exclude<R, Scope.Scope>>
>(Layer, "scoped", "effect")
