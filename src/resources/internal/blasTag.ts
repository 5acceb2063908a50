import type { Blas } from "../Blas.js"
import { makeTag } from "./adapter/index.js"
import type { Tag } from "./adapter/types.js"

/** The key of the service that `Cublas.layer` provides. */
export const BlasTag: Tag<Blas> = makeTag<Blas>("effect-cuda/Blas")
