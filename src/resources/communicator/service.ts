import { Service } from "../../engine/nccl/Service.js"
import { instance } from "../../errors/validate.js"
import { type Caller, makeTag } from "../internal/adapter/index.js"
import type { Tag } from "../internal/adapter/types.js"
import { requiredService } from "../internal/services.js"

/** The service that `Nccl.layer` provides. It has no public members: use `Communicator`. */
export interface Nccl {
  readonly _tag: "Nccl"
}

/** @internal */
export const NcclTag: Tag<Nccl> = makeTag<Nccl>("effect-cuda/Nccl")

/**
 * The only place to look for the library, or empty.
 * @internal
 */
export const ncclLocationIn = (caller: Caller): string =>
  instance("Nccl", Service, "the service that `Nccl.layer` provides", requiredService(caller, NcclTag)).location
