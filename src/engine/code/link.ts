/** Links images of relocatable device code into one module, with the driver's linker. */
import type { Image } from "../../compiler/image/index.js"
import { blamesImage, describeCall } from "../../errors/classify.js"
import { Status } from "../../errors/status.js"
import { ArgumentError, CallError, PlainError } from "../../errors/thrown.js"
import { list } from "../../errors/validate.js"
import { JitInput } from "../../native/cuda/constants.js"
import type { CallArgs, CallName } from "../../native/cuda/signatures.js"
import type { Out } from "../../native/ffi/signature.js"
import type { ContextImpl } from "../context/Context.js"
import { cleanUp } from "../failedReleases.js"
import type { Task } from "../scheduling/task.js"
import { loadFailure, readImage } from "./images.js"
import { JitBlock } from "./JitBlock.js"
import { ModuleImpl } from "./Module.js"
import { Symbols } from "./Symbols.js"
import type { ImageInput, JitOptions } from "./types.js"

const linkFailure = (call: CallName, status: number, log: string): PlainError => {
  const advice = "Compile every image as relocatable device code, and define each symbol exactly once."
  const details = describeCall(new CallError(call, status, log === "" ? undefined : log), advice)
  return new PlainError("ModuleLoadFailure", { ...details, log })
}

export function* link(context: ContextImpl, inputs: ReadonlyArray<ImageInput>, options: JitOptions): Task<ModuleImpl> {
  const { device, session } = context
  const { calls } = context.core
  const jit = new JitBlock(session.library, options)
  const images: Array<Image> = []
  for (const input of list("images", inputs)) images.push(yield* readImage(`images[${images.length}]`, input))
  if (images.length === 0) throw new ArgumentError("images", "must hold at least one image")

  /** One call of the linker. A failure is put down to `image`, if the call is about one. */
  function* step<N extends CallName>(call: N, args: CallArgs<N>, image?: Image): Task<void> {
    const status = yield* calls.slowStatus(call, args)
    // The linker reports an undefined or repeated symbol under several codes, and explains it in the log.
    const log = jit.errorLog
    if (status === Status.SUCCESS || (!blamesImage(status) && log === "")) return calls.check(call, status)
    if (image === undefined) throw linkFailure(call, status, log)
    throw loadFailure({ session, device, image, jit }, call, status)
  }

  yield* context.ready()
  const linker = yield* calls.readSlow("cuLinkCreate_v2", jit.count, jit.optionsAddress, jit.valuesAddress)
  const [linked, module]: [Out, Out] = [[0], [0]]
  try {
    for (const [index, image] of images.entries()) {
      const data = [JitInput[image.kind], session.library.addressOf(image.bytes.buffer), image.bytes.length] as const
      yield* step("cuLinkAddData_v2", [linker, ...data, `images[${index}]`, 0, 0, 0], image)
    }
    yield* step("cuLinkComplete", [linker, linked, [0]])
    yield* step("cuModuleLoadDataEx", [module, linked[0], 0, 0, 0])
  } finally {
    // The linker's state is host memory only, so a failure to free it is no reason to lose the module.
    yield* cleanUp(device.backend, "linker", calls.slow("cuLinkDestroy", linker))
  }
  return new ModuleImpl(context, module[0], new Symbols(images), jit.infoLog)
}
