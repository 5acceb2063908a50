/** Gives the engine's public objects what Effect's own have: `pipe`, a printed form, `Equal` and `Hash`. */
import * as Equal from "effect/Equal"
import * as Hash from "effect/Hash"
import * as Inspectable from "effect/Inspectable"
import { type Pipeable, pipeArguments } from "effect/Pipeable"
import { PublicObject } from "../../engine/PublicObject.js"

declare module "../../engine/PublicObject.js" {
  interface PublicObject extends Pipeable, Inspectable.Inspectable {}
}

/** Every object gets `Equal`, because Effect 4 compares any that lacks it field by field, internals and all. */
abstract class Protocols extends Inspectable.Class {
  pipe() {
    return pipeArguments(this, arguments)
  }

  [Equal.symbol](this: PublicObject, other: unknown): boolean {
    return this.equals(other)
  }

  [Hash.symbol](this: PublicObject): number {
    const key = this.hashKey()
    return key === undefined ? Hash.random(this) : Hash.number(key)
  }
}

/** It is a function, and not run on import, so that no bundler can drop it as a side effect. */
export const addProtocols = (): void => {
  Object.setPrototypeOf(PublicObject.prototype, Protocols.prototype)
}
