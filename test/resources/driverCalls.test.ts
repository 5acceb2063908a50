import { readFileSync } from "node:fs"
import { expect, it } from "@effect/vitest"
import * as Api from "effect-cuda"
import { signatures } from "../../src/native/cuda/signatures.js"

const page = readFileSync(new URL("../../docs/driver-calls.md", import.meta.url), "utf8")

it("docs/driver-calls.md has every call that the package binds", () => {
  expect(Object.keys(signatures).filter((name) => !page.includes(`\`${name.replace(/_v2$/, "")}\``))).toEqual([])
})

it("docs/driver-calls.md names only functions that exist", () => {
  const modules: Record<string, object> = Api
  const named = Array.from(page.matchAll(/`([A-Z]\w+)\.(\w+)`/g))
  expect(named.length).toBeGreaterThan(50)
  expect(named.filter(([, module, member]) => !(member! in (modules[module!] ?? {}))).map(([text]) => text)).toEqual([])
})
