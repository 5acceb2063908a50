/** The newest CUDA that a driver supports. */
import { upgradeDriver } from "../../errors/machineCures.js"
import { Status } from "../../errors/status.js"
import { PlainError } from "../../errors/thrown.js"
import { decodeVersion, isOlder, OLDEST_CUDA, showVersion, type Version } from "../../native/cuda/version.js"
import type { Out } from "../../native/ffi/signature.js"
import type { Session } from "./Session.js"

const versions = new WeakMap<Session, Version>()

/** Asks the driver, which needs no `cuInit`. A toolkit's stub gives no answer. The caller has seen the pacer unlocked. */
export const readDriverVersion = (session: Session): Version | undefined => {
  const out: Out = [0]
  if (session.api.cuDriverGetVersion(out) !== Status.SUCCESS) return undefined
  versions.set(session, decodeVersion(out[0]))
  return decodeVersion(out[0])
}

/** The answer that the driver gave when it was initialised. This makes no call. */
export const knownDriverVersion = (session: Session): Version | undefined => versions.get(session)

/** An older driver would start and list its devices, but it lacks calls that every context needs. */
export const assertDriverSupported = (version: Version | undefined): void => {
  if (version === undefined || !isOlder(version, OLDEST_CUDA)) return
  const needs = `this package needs ${showVersion(OLDEST_CUDA)} or later`
  throw new PlainError("DriverRuntimeFailure", {
    message: `The driver is for CUDA ${showVersion(version)}, and ${needs}. ${upgradeDriver}`
  })
}
