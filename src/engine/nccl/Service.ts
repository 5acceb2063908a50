import { PublicObject } from "../PublicObject.js"

/** What stands behind the `Nccl` service. Each communicator loads the library for itself, so this only says where it is. */
export class Service extends PublicObject {
  readonly _tag = "Nccl"

  /** `location` is the only place to look for the library, or empty. */
  constructor(readonly location: string) {
    super()
  }

  toJSON() {
    return { _id: this._tag }
  }
}
