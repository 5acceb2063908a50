/** What an editor shows for the built declarations, asked of TypeScript's own language service. */
import ts from "typescript"
import { expect, it } from "vitest"
import { copyCommentsForEditors } from "../../scripts/editorComments.js"
import { scratch } from "../support/nvrtc.js"

const program = 'import { Buffers } from "./built/index.js"; Buffers.first(1); Buffers.second([1])'

const files = {
  "program.ts": program,
  "sources/Buffers.ts": "/**\n * The module.\n *\n * @module\n */\nexport {}",
  "built/index.d.ts": 'export * as Buffers from "./Buffers.js";',
  "built/Buffers.d.ts": `
    /** The first. */
    export declare const first: { <A extends number>(a: A): A; <A>(a: Array<A>): A };
    /** The second. */
    export declare const second: { <A extends number>(a: A): A; <A>(a: Array<A>): A };\n`
}

const shownFor = (path: ReturnType<typeof scratch>, words: ReadonlyArray<string>) => {
  const service = ts.createLanguageService({
    getScriptFileNames: () => [path("program.ts")],
    getScriptVersion: () => "1",
    getScriptSnapshot: (file) => ts.ScriptSnapshot.fromString(ts.sys.readFile(file) ?? ""),
    getCurrentDirectory: () => path(),
    getCompilationSettings: () => ({ module: ts.ModuleKind.NodeNext, lib: ["lib.es5.d.ts"], types: [] }),
    getDefaultLibFileName: ts.getDefaultLibFilePath,
    fileExists: (file) => ts.sys.fileExists(file),
    readFile: (file) => ts.sys.readFile(file)
  })
  return words.map((word) =>
    ts.displayPartsToString(
      service.getQuickInfoAtPosition(path("program.ts"), program.lastIndexOf(word))?.documentation
    )
  )
}

it("an editor shows the comments of a module and of an overloaded function only once the build has copied them", () => {
  const path = scratch(files)
  const words = ["Buffers", "first", "second"]
  expect(shownFor(path, words)).toEqual(["", "", ""])
  copyCommentsForEditors(path("built"), path("sources"))
  expect(shownFor(path, words)).toEqual(["The module.", "The first.", "The second."])
})
