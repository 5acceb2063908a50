/** Rules that hold for everything public. A new export joins by getting a line in examples.ts. */
import { inspect } from "node:util"
import { describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { CudaContext, CudaError } from "effect-cuda"
import { MockDriver } from "effect-cuda/testing"
import { optionNames } from "../../src/resources/internal/ignoredOptions.js"
import { untyped, warningsOf } from "../support/conformance.js"
import { isLongRun } from "../support/long.js"
import { declared } from "./declared.js"
import { examples } from "./examples.js"
import { call, exportNamed, type Fixtures, onMachine, type Outcome } from "./fixtures.js"
import { placesIn } from "./places.js"

const names = [...declared.keys()]
const functions = names.filter((name) => typeof exportNamed(name) === "function")

/** A test on a fresh machine. */
const test = (title: string, body: (fixtures: Fixtures) => Effect.Effect<unknown, unknown, MockDriver.MockDriver>) =>
  it.live(title, () => onMachine(body))

const tagOf = (error: unknown): unknown => Reflect.get(Object(error), "_tag")

/** What breaks the promise of a function's type: a failure that it does not list, or a defect that is not a refusal. */
const breaches = (name: string, { defects, failures }: Outcome): Array<string> =>
  [
    ...failures.filter((error) => !declared.get(name)!.tags.has(String(tagOf(error)))),
    ...defects.filter((defect) => !(defect instanceof CudaError.InvalidArgument))
  ].map(String)

describe("the examples", () => {
  test("cover every public function", (fixtures) =>
    Effect.sync(() => expect(Object.keys(examples(fixtures)).sort()).toEqual(functions.toSorted())))

  it.live("are right, and log nothing about their options", () =>
    Effect.forEach(names, (name) =>
      onMachine((fixtures) =>
        Effect.gen(function* () {
          yield* CudaContext.guard(fixtures.context)
          const succeeds = Effect.map(call(name, examples(fixtures)[name], fixtures), ({ defects, failures }) =>
            expect([...defects, ...failures.filter((error) => tagOf(error) !== "LibraryMissing")], name).toEqual([])
          )
          expect((yield* warningsOf(succeeds)).join(), name).not.toContain("ignores")
        })
      )
    )
  )
})

describe("an unknown option", () => {
  /** Plain objects that hold data, where more fields are no mistake. */
  const data = ["Capability.decide 0", "MockDriver.hold 0"]
  const takers = [...declared].flatMap(([name, { objects }]) =>
    [...objects]
      .filter(([position]) => !data.includes(`${name} ${position}`))
      .map(([position, fields]) => ({ name, position, fields: [...fields].sort() }))
  )

  it("is ignored only by the functions that were released so, which know their real options", () => {
    expect(Object.keys(optionNames), "a new function must refuse").toHaveLength(28)
    for (const [name, known] of Object.entries(optionNames)) {
      expect(new Set(known), name).toEqual(new Set(takers.find((taker) => taker.name === name)?.fields))
    }
  })

  for (const { fields, name, position } of takers) {
    const warns = name in optionNames
    test(`is ${warns ? "warned of once" : "refused"} by ${name}`, (fixtures) =>
      Effect.gen(function* () {
        const args = examples(fixtures)[name]!
        const options = args[position] as Record<string, unknown>
        expect(Object.keys(options).sort(), "the example gives every option").toEqual(fields)
        const [real] = fields as [string]
        const misspelt = `${real}x`
        const run = call(name, args.with(position, { ...options, [misspelt]: options[real] }), fixtures)
        const errors = Effect.map(run, ({ defects, failures }) => [...defects, ...failures])
        if (!warns)
          return expect(yield* errors).toMatchObject([
            { _tag: "InvalidArgument", message: expect.stringContaining(misspelt) }
          ])

        const works = Effect.map(errors, (all) =>
          expect(all.filter((one) => tagOf(one) !== "LibraryMissing")).toEqual([])
        )
        expect(yield* warningsOf(Effect.andThen(works, works))).toEqual([
          `effect-cuda: ${name} ignores the unknown option "${misspelt}". The nearest is "${real}".`
        ])
      }))
  }
})

describe("a value of the wrong type is never a raw error", () => {
  const wrongValues = (fixtures: Fixtures): ReadonlyArray<unknown> => [
    ...[undefined, null, true, 1.5, -1, NaN, 5n, "text", Symbol("wrong")],
    ...[{}, Object.create(null), { length: -1 }, [], [null], Array(1), new BigInt64Array(4), new Map([[1, 1]])],
    ...[() => 1, Promise.resolve(), fixtures.device, fixtures.event]
  ]

  for (const name of functions) {
    test(`in ${name}`, (fixtures) =>
      Effect.gen(function* () {
        const found: Array<string> = []
        for (const place of placesIn(examples(fixtures)[name]!)) {
          for (const wrong of wrongValues(fixtures)) {
            const [first] = breaches(name, yield* call(name, place.with(wrong), fixtures))
            if (first !== undefined) found.push(`${place.path} = ${inspect(wrong, { depth: 0 })}: ${first}`)
          }
        }
        expect(found).toEqual([])
      }))
  }

  test("as the CudaContext service", (fixtures) =>
    Effect.forEach(names, (name) =>
      call(name, examples(fixtures)[name], fixtures).pipe(
        Effect.provideService(CudaContext.CudaContext, untyped({})),
        Effect.map((outcome) => expect(breaches(name, outcome), name).toEqual([]))
      )
    ))
})

describe("a driver's failure has a tag that the function's type lists", () => {
  /** The first three get a tag of their own from some calls. */
  const all = ["CONTEXT_IS_DESTROYED", "INVALID_PTX", "NOT_FOUND", "ILLEGAL_ADDRESS"] as const
  const codes = isLongRun ? all : all.slice(0, 1)

  for (const name of names.filter((each) => !/^(MockDriver|NativeDriver|Param)\./.test(each))) {
    const after = (preparation: Effect.Effect<void, unknown, MockDriver.MockDriver>) =>
      onMachine((fixtures) =>
        Effect.gen(function* () {
          yield* preparation
          const outcome = yield* call(name, examples(fixtures)[name], fixtures)
          return { found: breaches(name, outcome), calls: yield* MockDriver.calls }
        })
      )
    it.live(`in ${name}`, () =>
      Effect.gen(function* () {
        const { calls, found } = yield* after(MockDriver.clearCalls)
        for (const call of new Set(calls.map((made) => made.name))) {
          for (const code of codes) {
            const result = yield* after(MockDriver.fail({ call, code }))
            found.push(...result.found.map((breach) => `${code} from ${call}: ${breach}`))
          }
        }
        expect(found).toEqual([])
      })
    )
  }
})
