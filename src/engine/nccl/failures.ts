/**
 * The errors of communicators. They reach every wait for a collective's result, such as a download, so they have the
 * tags that those waits already declare. A rank that is gone or late is a device that is unavailable.
 */
import { PlainError } from "../../errors/thrown.js"
import { nameOf } from "../../errors/validate.js"
import type { LoadedNccl } from "../../native/Backend.js"
import { LibraryLoadError } from "../../native/ffi/LibraryLoadError.js"
import { messageOf } from "../../native/ffi/sharedLibrary.js"
import { NcclStatus } from "../../native/nccl/signatures.js"

const START_AGAIN = "The communicator is aborted: close its scope, and have every rank make a new one with a new id."

type Rule = readonly [tag: "DeviceUnavailable" | "DriverRuntimeFailure" | "InvalidArgument", advice: string]

const rules: Readonly<Record<number, Rule>> = {
  [NcclStatus.RemoteError]: ["DeviceUnavailable", "Another rank has died, or cannot be reached."],
  [NcclStatus.SystemError]: [
    "DeviceUnavailable",
    "Another rank has died, or the network failed. NCCL_SOCKET_IFNAME chooses the interface."
  ],
  [NcclStatus.InvalidArgument]: ["InvalidArgument", "Every rank needs the same id and size, and a rank of its own."],
  [NcclStatus.InvalidUsage]: [
    "InvalidArgument",
    "Every rank needs a rank and a GPU of its own, and must make the same calls in the same order."
  ]
}

const otherwise: Rule = [
  "DriverRuntimeFailure",
  "Check that the id is one from `Communicator.makeId`, that the device has free memory, and that this NCCL suits the driver. NCCL_DEBUG=WARN shows more."
]

const describeStatus = ({ api }: LoadedNccl, call: string, status: number, subject: string) => {
  const codeName = `nccl${nameOf<string>(NcclStatus, status, "UnknownError")}`
  const [tag, advice] = rules[status] ?? otherwise
  const detail = api.ncclGetLastError(0).trim().replace(/\.$/, "")
  return { tag, call, codeName, message: `${subject} failed with ${codeName}${detail && `: ${detail}`}. ${advice}` }
}

/** For a call that belongs to no communicator. The error has no `code`, since that is always one of the driver's. */
export const callFailed = (nccl: LoadedNccl, call: string, status: number): PlainError => {
  const { tag, ...fields } = describeStatus(nccl, call, status, call)
  return new PlainError(tag, fields)
}

export const rankFailed = (nccl: LoadedNccl, rank: number, call: string, status: number): PlainError => {
  const { message, tag, ...fields } = describeStatus(nccl, call, status, `Rank ${rank}`)
  return new PlainError(tag, { ...fields, message: `${message} ${START_AGAIN}` })
}

/** `what` continues a sentence, as in `Rank 0 waited 5 s in allReduce`. */
export const timedOut = (rank: number, milliseconds: number, what: string): PlainError =>
  new PlainError("DeviceUnavailable", {
    message: `Rank ${rank} waited ${milliseconds / 1000} s ${what}. If the other ranks are only slow, raise \`timeout\`. ${START_AGAIN}`
  })

export const rankLeft = (rank: number, why: string): PlainError =>
  new PlainError("DeviceUnavailable", { message: `Rank ${rank} is gone: ${why}. ${START_AGAIN}` })

export const mismatch = (description: string): PlainError =>
  new PlainError("InvalidArgument", {
    message:
      `The ranks' calls do not match: ${description}. Every rank must make the same collectives in the same order, ` +
      `and calls that wait for each other belong in one \`Communicator.group\`. ${START_AGAIN}`
  })

export const stuckClosing = (milliseconds: number): PlainError =>
  new PlainError("DeviceUnavailable", {
    call: "ncclCommDestroy",
    message: `After ${milliseconds / 1000} s, NCCL is still waiting for another rank to take its data.`
  })

export const threadDied = (call: string, cause: unknown): PlainError =>
  new PlainError("DriverRuntimeFailure", {
    call,
    message: `The NCCL thread died during ${call}: ${messageOf(cause)}. Try again, and restart the process if it recurs.`
  })

const INSTALL =
  "Install NCCL 2.18 or later, for the CUDA that the driver supports: `conda install -c conda-forge nccl`, " +
  "`pip install nvidia-nccl-cu13` or `pip install nvidia-nccl-cu12`."

export const ncclMissing = (cause: unknown, location: string): PlainError => {
  const known = cause instanceof LibraryLoadError ? cause : undefined
  const advice =
    location === ""
      ? `${INSTALL} If it is somewhere unusual, name its folder in EFFECT_CUDA_NCCL.`
      : `Only ${location} was searched, because EFFECT_CUDA_NCCL or the option \`library\` names it. Correct that, or leave it out. ${INSTALL}`
  return new PlainError("LibraryMissing", {
    library: "nccl",
    tried: known?.tried ?? [],
    message: `NCCL could not be loaded: ${known?.cure ?? `${messageOf(cause)}. ${advice}`}`
  })
}
