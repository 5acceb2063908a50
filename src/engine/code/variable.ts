import { Status } from "../../errors/status.js"
import type { CallName } from "../../native/cuda/signatures.js"
import type { Out } from "../../native/ffi/signature.js"
import type { ContextImpl } from "../context/Context.js"
import { bytesPerElement } from "../memory/elements.js"
import { DeviceRange } from "../memory/ranges.js"
import type { ElementType } from "../memory/types.js"
import type { Resource } from "../Resource.js"
import type { Task } from "../scheduling/task.js"
import type { Symbols } from "./Symbols.js"

/** A module or a library. */
interface LoadedCode extends Resource {
  readonly raw: number
  readonly symbols: Symbols
  /** Throws the right error if looking a name up in this code failed. */
  checkLookup(context: ContextImpl, call: CallName, status: number): void
}

/** A `__device__` or `__constant__` variable as a buffer, which lives as long as its code. */
export function* findVariable(
  code: LoadedCode,
  context: ContextImpl,
  call: "cuModuleGetGlobal_v2" | "cuLibraryGetGlobal",
  name: string,
  type: ElementType
): Task<DeviceRange> {
  const symbol = code.symbols.resolve(name)
  bytesPerElement(type)
  code.assertLive()
  yield* context.ready()
  code.assertLive()
  const [address, bytes]: [Out, Out] = [[0], [0]]
  const status = yield* context.core.calls.slowStatus(call, [address, bytes, code.raw, symbol])
  if (status === Status.NOT_FOUND) throw code.symbols.notFound(call, name, "variable")
  code.checkLookup(context, call, status)
  return new DeviceRange(context, code, address[0], "u8", bytes[0]).as(type)
}
