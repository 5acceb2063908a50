/** What the parent and a child say to each other. The child answers each message with one, in order. */
import type { CudaError, Ipc } from "effect-cuda"
import type { Port } from "../support/worker.js"

/** The first message. */
export interface Start {
  readonly _tag: "Start"
  readonly table: Ipc.BufferHandle<"f32">
  readonly width: number
}

/** Every later one. */
export interface Embed {
  readonly _tag: "Embed"
  readonly tokens: ReadonlyArray<number>
}

/** A `CudaError` as plain data. */
export interface Failed {
  readonly _tag: "Failed"
  readonly tag: CudaError.CudaError["_tag"]
  readonly details: CudaError.Details
}

export type Reply = Failed | { readonly _tag: "Done"; readonly values: ReadonlyArray<number> }

export type ParentsEnd = Port<Reply, Start | Embed>

export type ChildsEnd = Port<Start | Embed, Reply>
