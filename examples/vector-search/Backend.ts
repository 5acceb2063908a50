/** The index on the GPU if there is a usable one, and otherwise on the CPU. */
import { Layer } from "effect"
import { Cuda, type Driver, Fallback } from "effect-cuda"
import type { Corpus } from "./Corpus.js"
import * as CpuIndex from "./CpuIndex.js"
import * as GpuIndex from "./GpuIndex.js"

/** `onCpu` is for a demonstration, where the CPU gets a smaller corpus. A real service has one corpus. */
export const layer = (driver: Layer.Layer<Driver.Driver>, corpus: Corpus, onCpu: Corpus = corpus) =>
  Fallback.preferGpu(
    GpuIndex.layer(corpus).pipe(Layer.provide(Cuda.layer()), Layer.provide(driver)),
    CpuIndex.layer(onCpu)
  )
