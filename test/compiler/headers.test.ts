import { rmSync, symlinkSync, utimesSync, writeFileSync } from "node:fs"
import { pathToFileURL } from "node:url"
import type { Compiler } from "effect-cuda"
import { describe, expect, it } from "vitest"
import { runAtOnce } from "../../src/compiler/image/steps.js"
import { findIncludes } from "../../src/compiler/source/directives.js"
import { describeNvrtc, scratch } from "../support/nvrtc.js"
import { fileToPtx, store, toPtx } from "./helpers.js"
import { sharedCompiler } from "./shared.js"

const { failure, run } = sharedCompiler()

/** The number that the kernel stores, and where the result came from. */
const summary = ({ image, origin }: Compiler.Compiled) => `${/\b9\d{3}(?=;)/.exec(String(image))?.[0]} ${origin}`

describe("finding includes", () => {
  const names = (text: string) => runAtOnce(findIncludes(text))?.map(({ name }) => name)

  it("sees directives however they are spaced", () => {
    const text =
      '#include "a"\n  # include<b>\n/* c */ #/**/include \\\n"c"\n#if __has_include( <d> )\nchar q = \'"\'; /*\n*/\n#include "e"\n%:include "f"'
    expect(names(text)).toEqual(["a", "b", "c", "d", "e", "f"])
  })

  it("passes over comments and strings", () => {
    const text =
      '// #include "a" \\\n#include "b"\n/* #include X */ "#include <c>" R"x(\n#include "d"\n)x"\n#define __has_include(x) 0'
    expect(names(text)).toEqual([])
  })

  it.each(["#include HEADER", "#include_next <a>", "#if __has_include(HEADER)"])("gives up on %s", (text) => {
    expect(names(text)).toBeUndefined()
  })
})

describeNvrtc("headers", () => {
  it("recompile when edited at any depth, even with the same size and time", async () => {
    const path = scratch({
      "k.cu": `#include "sub/outer.h"\n${store}`,
      "sub/outer.h": '#include "inner.h"',
      "sub/inner.h": "#include <value.h>",
      "include/value.h": "#define VALUE 9001"
    })
    const compile = fileToPtx(pathToFileURL(path("k.cu")), { includePaths: [path("include")] })
    utimesSync(path("include/value.h"), 1, 1)
    expect(summary(await run(compile))).toBe("9001 compiler")
    expect(summary(await run(compile))).toBe("9001 memory")
    writeFileSync(path("include/value.h"), "#define VALUE 9002")
    utimesSync(path("include/value.h"), 1, 1)
    expect(summary(await run(compile))).toBe("9002 compiler")
  })

  it("recompile when a new file hides one, or an optional one comes and goes", async () => {
    const path = scratch({
      "k.cu": `#include "value.h"\n#if __has_include("more.h")\n#define VALUE 9999\n#endif\n${store}`,
      "include/value.h": "#define VALUE 9001"
    })
    const compile = fileToPtx(path("k.cu"), { includePaths: [path("include")] })
    expect(summary(await run(compile))).toBe("9001 compiler")
    writeFileSync(path("value.h"), "#define VALUE 9002")
    expect(summary(await run(compile))).toBe("9002 compiler")
    writeFileSync(path("more.h"), "")
    expect(summary(await run(compile))).toBe("9999 compiler")
    rmSync(path("more.h"))
    expect(summary(await run(compile))).toBe("9002 memory")
  })

  it("are never cached when a macro names them", async () => {
    const path = scratch({ "k.cu": `#include HEADER\n${store}`, "value.h": "#define VALUE 9001" })
    const compile = fileToPtx(path("k.cu"), { defines: { HEADER: '"value.h"' } })
    expect(summary(await run(compile))).toBe("9001 compiler")
    writeFileSync(path("value.h"), "#define VALUE 9002")
    expect(summary(await run(compile))).toBe("9002 compiler")
  })

  it("keep their own identity: same names in two folders, #pragma once, cycles and linked folders", async () => {
    const path = scratch({
      "k.cu": `#include "a/top.h"\n#include "b/top.h"\n#include "link/top.h"\n#define VALUE A + B\n${store}`,
      "a/top.h": '#pragma once\n#include "part.h"\n#include "../b/top.h"\nstruct OnlyOnce {};',
      "a/part.h": "#define A 9000",
      "b/top.h": '#pragma once\n#include "part.h"\n#include "../a/top.h"',
      "b/part.h": "#define B 42"
    })
    symlinkSync(path("a"), path("link"), "junction")
    expect(summary(await run(fileToPtx(path("k.cu"))))).toBe("9042 compiler")
  })

  it("may have a byte order mark, UTF-16, CRLF and a non-ASCII path", async () => {
    const path = scratch({
      "Zoë's code/k.cu": `\ufeff#include "a.h"\r\n${store}`,
      "Zoë's code/a.h": '\ufeff#include "b.h"\r\n',
      "Zoë's code/b.h": Buffer.from("\ufeff#define VALUE 9007 // é\r\n", "utf16le")
    })
    expect(summary(await run(fileToPtx(path("Zoë's code/k.cu"))))).toBe("9007 compiler")
  })

  it("are named by their paths in diagnostics", async () => {
    const path = scratch({ "k.cu": '#include "a.h"', "a.h": "\n#error stop" })
    expect(await failure(fileToPtx(path("k.cu")))).toMatchObject({ diagnostics: [{ file: path("a.h"), line: 2 }] })
  })

  it("in memory come before files, find their neighbours, and count in the key", async () => {
    const path = scratch({ "lib/top.h": "#error the file was used" })
    const compile = (value: number) =>
      toPtx(`#include <lib/top.h>\n${store}`, {
        includePaths: [path()],
        headers: { "lib/top.h": '#include "value.h"', "lib/value.h": `#define VALUE ${value}` }
      })
    expect(summary(await run(compile(9001)))).toBe("9001 compiler")
    expect(summary(await run(compile(9002)))).toBe("9002 compiler")
  })

  it("in memory are found however their path is spelt", async () => {
    const path = scratch({ "k.cu": `#include "./a.h"\n#include <b.h>\n${store}`, "a.h": "#error the file was used" })
    const headers = { "a.h": "#define A 9000", "./b.h": "#define VALUE A + 5" }
    expect(summary(await run(fileToPtx(path("k.cu"), { headers })))).toBe("9005 compiler")
  })

  it("recompile when edited in a folder that also has a copy of the toolkit's", async () => {
    const path = scratch({
      "cuda_fp16.h": "// Copyright NVIDIA Corporation",
      "outer.h": '#include <cuda_fp16.h>\n#include "inner.h"',
      "inner.h": "#define VALUE 9001"
    })
    const compile = toPtx(`#include <outer.h>\n${store}`, { includePaths: [pathToFileURL(path())] })
    expect(summary(await run(compile))).toBe("9001 compiler")
    writeFileSync(path("inner.h"), "#define VALUE 9002")
    expect(summary(await run(compile))).toBe("9002 compiler")
  })

  it.each([
    ["version https://git-lfs.github.com/spec/v1\n", /table\.h:1: .*git lfs pull/],
    ["\n\0text", /table\.h:2: .*has a NUL/]
  ])("that are not C++ are an error only where they are included: %j", async (text, message) => {
    const path = scratch({ "k.cu": `#if TABLE\n#include "table.h"\n#endif\n${store}`, "table.h": text })
    const compile = (TABLE: boolean) => fileToPtx(path("k.cu"), { defines: { TABLE, VALUE: 9004 } })
    expect(summary(await run(compile(false)))).toBe("9004 compiler")
    expect((await failure(compile(true))).message).toMatch(message)
  })

  it("may be absent in a branch that is not taken", async () => {
    const compile = toPtx(`#ifndef __CUDACC_RTC__\n#include <vector>\n#endif\n#define VALUE 9003\n${store}`)
    expect([summary(await run(compile)), summary(await run(compile))]).toEqual(["9003 compiler", "9003 memory"])
  })
})
