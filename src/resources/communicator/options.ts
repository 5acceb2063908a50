/** Checks what `Communicator.make` and `Communicator.makeAll` are given. */
import { types } from "node:util"
import * as Duration from "effect/Duration"
import { type ContextImpl, contextOf } from "../../engine/context/Context.js"
import { ArgumentError } from "../../errors/thrown.js"
import { list, mustBe } from "../../errors/validate.js"
import { ID_BYTES } from "../../native/nccl/constants.js"
import type { DurationInput } from "../internal/adapter/types.js"

const DEFAULT_TIMEOUT_MS = 60_000

const millisecondsIn = (timeout: DurationInput): number => {
  try {
    return Duration.toMillis(timeout)
  } catch {
    return NaN
  }
}

export const timeoutOf = (timeout: DurationInput = DEFAULT_TIMEOUT_MS): number => {
  const milliseconds = millisecondsIn(timeout)
  if (milliseconds > 0) return milliseconds
  throw mustBe("timeout", 'a duration above zero, such as "30 seconds"', timeout)
}

/** It gives a copy, since the bytes are read later. */
export const idOf = (id: unknown): Uint8Array => {
  if (types.isUint8Array(id) && id.length === ID_BYTES) return Uint8Array.from(id)
  const expected = `the ${ID_BYTES} bytes from \`Communicator.makeId\`, in a Uint8Array or a Buffer`
  if (types.isUint8Array(id)) throw new ArgumentError("id", `must be ${expected}, but got ${id.length} bytes`)
  throw mustBe("id", `${expected} (to go through JSON, send them as base64)`, id)
}

export const contextsOf = (contexts: ReadonlyArray<unknown>): readonly [ContextImpl, ...Array<ContextImpl>] => {
  const [first, ...rest] = Array.from(list("contexts", contexts), (context, index) =>
    contextOf(context, `contexts[${index}]`)
  )
  if (first === undefined) throw mustBe("contexts", "an array of at least one context", contexts)
  const all = [first, ...rest] as const
  for (const context of all) context.assertLive()
  if (rest.some(({ session }) => session !== first.session))
    throw new ArgumentError("contexts", "must be on one driver")
  const ordinals = all.map(({ device }) => device.ordinal)
  const repeated = ordinals.find((ordinal, index) => ordinals.indexOf(ordinal) !== index)
  if (repeated === undefined) return all
  throw new ArgumentError("contexts", `must each be on a device of its own, but two are on device ${repeated}`)
}
