/** What loading a module, linking and loading a library share: checking an image, and wording the driver's refusal. */
import { explainLoadFailure, type Image, ImageError, prepareImage } from "../../compiler/image/index.js"
import { statusName } from "../../errors/status.js"
import { PlainError } from "../../errors/thrown.js"
import { mustBe } from "../../errors/validate.js"
import type { CallName } from "../../native/cuda/signatures.js"
import type { Out } from "../../native/ffi/signature.js"
import type { DeviceImpl } from "../context/Device.js"
import type { Session } from "../context/Session.js"
import { fromPromise, type Task } from "../scheduling/task.js"
import type { JitBlock } from "./JitBlock.js"
import type { ImageInput } from "./types.js"

export function* readImage(argument: string, input: ImageInput): Task<Image> {
  const isBytes = ArrayBuffer.isView(input) || Object.prototype.toString.call(input) === "[object ArrayBuffer]"
  if (typeof input !== "string" && !isBytes) {
    throw mustBe(argument, "a string of PTX, or bytes of PTX, a cubin or a fatbin", input)
  }
  try {
    return yield* fromPromise(prepareImage(input))
  } catch (error) {
    throw error instanceof ImageError ? new PlainError("ModuleLoadFailure", { message: error.message, log: "" }) : error
  }
}

/** An image that the driver was given. A library is loaded for no device in particular. */
export interface Load {
  readonly session: Session
  readonly device: DeviceImpl | undefined
  readonly image: Image
  readonly jit: JitBlock
}

export const loadFailure = ({ device, image, jit, session }: Load, call: CallName, status: number): PlainError => {
  const log = jit.errorLog
  // The version only improves the message, so a failure to read it is ignored.
  const version: Out = [0]
  session.api.cuDriverGetVersion(version)
  const facts = { status, log, computeCapability: device?.computeCapability, driverVersion: version[0] }
  const message = explainLoadFailure(image, facts)
  return new PlainError("ModuleLoadFailure", { call, code: status, codeName: statusName(status), log, message })
}
