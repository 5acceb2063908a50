import { expect } from "@effect/vitest"
import { Deferred, Effect, Exit, Fiber, Option, type Scope } from "effect"
import { CudaContext, Device, DeviceBuffer, Driver, PrimaryContext } from "effect-cuda"
import * as FastCheck from "fast-check"
import { conformance, fails, manualScope, read } from "../support/conformance.js"
import { fork, yieldNow, yieldingEvery } from "../support/effect.js"

const explicit = Effect.flatMap(Device.get(0), CudaContext.make)
const bound = Effect.map(CudaContext.current, Option.getOrUndefined)

/** Empties the thread's stack, and gives what it held from the top down. */
const popAll = Effect.gen(function* () {
  const handles: Array<bigint> = []
  for (let top = yield* CudaContext.popCurrent; Option.isSome(top); top = yield* CudaContext.popCurrent) {
    handles.push(top.value)
  }
  return handles
})

conformance("the context guard", ({ bare }) => {
  bare("restores the caller's binding after success, failure, defect and interruption", () =>
    Effect.gen(function* () {
      const [caller, other] = [yield* explicit, yield* explicit]
      const endings: Array<Effect.Effect<void, string>> = [
        Effect.void,
        Effect.fail("no"),
        Effect.die("bug"),
        Effect.interrupt
      ]
      for (const before of [undefined, caller]) {
        if (before !== undefined) yield* CudaContext.guard(before)
        for (const ending of endings) {
          const seen: Array<bigint | undefined> = []
          const body = Effect.andThen(
            Effect.map(bound, (handle) => seen.push(handle)),
            ending
          )
          yield* Effect.flatMap(fork(Effect.scoped(Effect.andThen(CudaContext.guard(other), body))), Fiber.await)
          seen.push(yield* bound)
          yield* Effect.flatMap(fork(CudaContext.use(body, other)), Fiber.await)
          seen.push(yield* bound)
          expect(seen).toEqual([other.handle, before?.handle, other.handle, before?.handle])
        }
      }
    })
  )

  bare("ends as it began, in whatever order guards and pushes close", () =>
    Effect.gen(function* () {
      const contexts = [yield* explicit, yield* explicit, yield* explicit]
      const orders = [
        [0, 1, 2],
        [0, 2, 1],
        [1, 0, 2],
        [1, 2, 0],
        [2, 0, 1],
        [2, 1, 0]
      ]
      for (const order of orders) {
        for (let pushes = 0; pushes < 8; pushes++) {
          const scopes = yield* Effect.replicateEffect(manualScope, 3)
          for (const [index, context] of contexts.entries()) {
            yield* scopes[index]!.run(
              (pushes >> index) & 1 ? CudaContext.push(context) : Effect.asVoid(CudaContext.guard(context))
            )
          }
          const open = new Set([0, 1, 2])
          for (const index of order) {
            yield* scopes[index]!.close
            open.delete(index)
            expect(yield* bound).toBe(contexts[Math.max(...open)]?.handle)
          }
        }
      }
    })
  )

  bare("has a push and a pop that need no scope", () =>
    Effect.gen(function* () {
      const [first, second] = [yield* explicit, yield* explicit]
      expect(yield* CudaContext.popCurrent).toEqual(Option.none())
      for (const context of [first, second, first]) yield* CudaContext.pushCurrent(context)
      expect(yield* bound).toBe(first.handle)
      expect(yield* popAll).toEqual([first.handle, second.handle, first.handle])
    })
  )

  bare("pops what other native code pushed", () =>
    Effect.gen(function* () {
      const context = yield* explicit
      const { api } = yield* Effect.flatMap(Driver.Driver, ({ backend }) => Effect.promise(() => backend.load()))
      expect(api.cuCtxPushCurrent_v2(Number(context.handle))).toBe(0)
      expect(yield* popAll).toEqual([context.handle])
    })
  )

  bare("never pops down to a context that was destroyed meanwhile", () =>
    Effect.gen(function* () {
      const [caller, doomed, top] = [yield* explicit, yield* explicit, yield* explicit]
      for (const context of [caller, doomed, doomed, top]) yield* CudaContext.pushCurrent(context)
      yield* CudaContext.destroy(doomed)
      // A new context may get the old handle.
      yield* explicit
      expect(yield* popAll).toEqual([top.handle, caller.handle])
    })
  )

  bare("restores the whole stack, whatever is pushed, popped, set or cleared while guards overlap", () =>
    Effect.gen(function* () {
      const contexts = [yield* explicit, yield* explicit, yield* explicit]
      const context = FastCheck.constantFrom(...contexts)
      const actions = ["pushCurrent", "setCurrent", "pop", "pop", "clear", "guard", "push", "close"] as const
      const step = FastCheck.record({
        action: FastCheck.constantFrom(...actions),
        context,
        which: FastCheck.nat()
      })
      const program = FastCheck.tuple(FastCheck.array(context, { maxLength: 3 }), FastCheck.array(step))
      for (const [start, steps] of FastCheck.sample(program, { seed: 1, numRuns: 400 })) {
        for (const each of start) yield* CudaContext.pushCurrent(each)
        // The model: the stack with its top first, and what each open guard must restore.
        let stack = start.map(({ handle }) => handle).reverse()
        const guards: Array<{ readonly close: Effect.Effect<void>; restores: Array<bigint> }> = []
        const open = (opening: Effect.Effect<unknown, unknown, Driver.Driver | Scope.Scope>) =>
          Effect.flatMap(manualScope, ({ close, run }) => {
            guards.push({ close, restores: stack })
            return run(opening)
          })
        const close = (index: number) => {
          const [guard] = guards.splice(index, 1)
          if (index < guards.length) guards[index]!.restores = guard!.restores
          else stack = guard!.restores
          return guard!.close
        }

        yield* open(CudaContext.preserve)
        for (const { action, context, which } of steps) {
          if (action === "pop") {
            expect(Option.getOrUndefined(yield* CudaContext.popCurrent)).toBe(stack[0])
            stack = stack.slice(1)
          } else if (action === "clear") {
            yield* CudaContext.clearCurrent
            stack = []
          } else if (action === "close") {
            if (guards.length > 1) yield* close(which % guards.length)
          } else {
            const { guard, push, pushCurrent, setCurrent } = CudaContext
            const change = { guard, push, pushCurrent, setCurrent }[action](context)
            yield* action === "guard" || action === "push" ? open(change) : change
            stack = [context.handle, ...stack.slice(action.startsWith("push") ? 0 : 1)]
          }
          expect(yield* bound).toBe(stack[0])
        }
        while (guards.length > 0) yield* close(guards.length - 1)
        expect(yield* popAll).toEqual(start.map(({ handle }) => handle).reverse())
      }
    })
  )

  bare("undoes a push that a disarmed guard inside it left", () =>
    Effect.gen(function* () {
      const [caller, other] = [yield* explicit, yield* explicit]
      yield* CudaContext.pushCurrent(caller)
      const leavePushed = Effect.flatMap(CudaContext.preserve, ({ disarm }) =>
        Effect.andThen(disarm, CudaContext.pushCurrent(other))
      )
      yield* Effect.scoped(Effect.andThen(CudaContext.preserve, Effect.scoped(leavePushed)))
      expect(yield* popAll).toEqual([caller.handle])
    })
  )

  bare("closes from another fiber, and when its fiber is interrupted", () =>
    Effect.gen(function* () {
      const context = yield* explicit
      const scope = yield* manualScope
      yield* scope.run(CudaContext.guard(context))
      yield* Effect.flatMap(fork(scope.close), Fiber.join)
      expect(yield* bound).toBeUndefined()

      const inside = yield* Deferred.make<void>()
      const fiber = yield* fork(
        CudaContext.use(Effect.andThen(Deferred.succeed(inside, undefined), Effect.never), context)
      )
      yield* Deferred.await(inside)
      expect(yield* bound).toBe(context.handle)
      yield* Fiber.interrupt(fiber)
      expect(yield* bound).toBeUndefined()
    })
  )

  bare("never restores a destroyed or reset context", () =>
    Effect.gen(function* () {
      const device = yield* Device.get(0)
      const other = yield* explicit
      const [doomed, primary] = [yield* explicit, yield* PrimaryContext.retain(device)]
      for (const [caller, end] of [
        [doomed, CudaContext.destroy(doomed)],
        [primary, PrimaryContext.unsafeReset(device)]
      ] as const) {
        yield* CudaContext.setCurrent(caller)
        // A new context may get the old handle.
        yield* CudaContext.use(Effect.andThen(end, explicit), other)
        expect(yield* bound).toBeUndefined()
      }
    })
  )

  bare("leaves no dead handle behind when the bound context is destroyed", () =>
    Effect.gen(function* () {
      const [caller, doomed] = [yield* explicit, yield* explicit]
      yield* CudaContext.guard(caller)
      yield* CudaContext.use(
        Effect.tap(CudaContext.destroy(doomed), () => Effect.map(bound, (handle) => expect(handle).toBeUndefined())),
        doomed
      )
      expect(yield* bound).toBe(caller.handle)
    })
  )

  bare("can only preserve, and can be disarmed", () =>
    Effect.gen(function* () {
      const context = yield* explicit
      yield* Effect.scoped(Effect.andThen(CudaContext.preserve, CudaContext.setCurrent(context)))
      expect(yield* bound).toBeUndefined()
      yield* fails(CudaContext.requireCurrent(context), "ContextNotCurrent")

      yield* Effect.scoped(
        Effect.tap(Effect.tap(CudaContext.preserve, CudaContext.setCurrent(context)), (guard) => guard.disarm)
      )
      yield* CudaContext.requireCurrent(context)
      expect(Option.map(yield* CudaContext.currentDevice, (device) => device.ordinal)).toEqual(Option.some(0))
      yield* CudaContext.clearCurrent
      expect(yield* CudaContext.currentDevice).toEqual(Option.none())
    })
  )

  bare("has a synchronous form that holds under a newer guard, and survives a throw", () =>
    Effect.gen(function* () {
      const [wanted, newest] = [yield* explicit, yield* explicit]
      const { api } = yield* Effect.flatMap(Driver.Driver, ({ backend }) => Effect.promise(() => backend.load()))
      yield* CudaContext.guard(newest)
      const seen: [number] = [0]
      yield* CudaContext.withCurrent(wanted, () => [api.cuCtxGetCurrent(seen), api.cuCtxSetCurrent(0)])
      expect([BigInt(seen[0]), yield* bound]).toEqual([wanted.handle, newest.handle])
      const thrown = new Error("foreign")
      const exit = yield* Effect.exit(
        CudaContext.withCurrent(wanted, () => {
          throw thrown
        })
      )
      expect([exit, yield* bound]).toEqual([Exit.die(thrown), newest.handle])
    })
  )

  bare("is not what resources rely on: fibers interleave over two contexts", () =>
    Effect.gen(function* () {
      const contexts = [yield* explicit, yield* explicit]
      const job = (value: number) =>
        Effect.gen(function* () {
          const buffer = yield* DeviceBuffer.zeros("i32", 2)
          yield* yieldNow
          yield* DeviceBuffer.fill(buffer, value)
          expect([buffer.context, yield* read(buffer)]).toEqual([contexts[value % 2], [value, value]])
        }).pipe(Effect.scoped, CudaContext.use(contexts[value % 2]!))
      yield* Effect.forEach(
        Array.from({ length: 40 }, (_, index) => index),
        job,
        { concurrency: "unbounded" }
      ).pipe(yieldingEvery(16))
      expect(yield* bound).toBeUndefined()
    })
  )
})
