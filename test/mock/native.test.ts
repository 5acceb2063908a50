/** The tests that define the mock's raw behaviour, put to the real driver. None of them faults the device. */
import { afterAll, describe } from "vitest"
import { makeNativeBackend } from "../../src/native/nativeBackend.js"
import { describeGpu } from "../support/drivers.js"
import { documentedBehaviour } from "./documented.js"
import { open } from "./raw.js"
import { inContext, rawTestOn, recordedAnswers } from "./recorded.js"

describeGpu("libcuda's raw calls", () => {
  const backend = makeNativeBackend({ library: process.env.EFFECT_CUDA_LIBRARY })
  afterAll(() => backend.close())
  const test = rawTestOn(() => open(backend))
  recordedAnswers(test)
  describe("as documented", () => documentedBehaviour(inContext(test)))
})
