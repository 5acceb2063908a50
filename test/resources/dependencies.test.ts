import { expect, it } from "vitest"
import * as fc from "fast-check"
import { Dependencies } from "../../src/engine/graph/Dependencies.js"
import { untyped } from "../support/conformance.js"

/** Mostly single bytes and the whole, so that both limits on fan-in are passed. */
const extent = fc.oneof(
  {
    weight: 6,
    arbitrary: fc.record({ raw: fc.integer({ min: 1, max: 200 }), byteLength: fc.integer({ min: 0, max: 2 }) })
  },
  { weight: 1, arbitrary: fc.constant({ raw: 1, byteLength: 201 }) }
)

/** Runs of like accesses. */
const run = fc.record({
  extents: fc.array(extent, { minLength: 20, maxLength: 100 }),
  writes: fc.boolean(),
  repeatsFirst: fc.boolean()
})

it("a parallel graph has a path between any two nodes that conflict", () =>
  fc.assert(
    fc.property(fc.array(run, { minLength: 3, maxLength: 5 }), (runs) => {
      const accesses = runs.flatMap(({ extents, repeatsFirst, writes }) =>
        extents.map((each) => ({ extent: repeatsFirst ? extents[0]! : each, writes }))
      )
      const dependencies = new Dependencies()
      /** For each node, a bit for each node that it follows. */
      const ancestors: Array<bigint> = []
      const unordered: Array<string> = []
      accesses.forEach((access, node) => {
        const parents = dependencies.add(node, { command: untyped({ accesses: [access] }) })
        ancestors.push(parents.reduce((all, parent) => all | ancestors[parent]! | (1n << BigInt(parent)), 0n))
        accesses.slice(0, node).forEach((earlier, index) => {
          const [first, second] = [earlier.extent, access.extent]
          const overlap =
            Math.max(first.raw, second.raw) < Math.min(first.raw + first.byteLength, second.raw + second.byteLength)
          const isOrdered = ((ancestors[node]! >> BigInt(index)) & 1n) === 1n
          if (overlap && (earlier.writes || access.writes) && !isOrdered) unordered.push(`${index} and ${node}`)
        })
      })
      expect(unordered).toEqual([])
    }),
    { seed: 1, numRuns: 100 }
  ))
