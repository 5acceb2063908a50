import { markClass } from "../errors/copies.js"

/**
 * The base of every object that users get. The Effect layer gives this class `pipe`, printing and `Equal`, which are
 * built on the methods here.
 */
export abstract class PublicObject {
  static {
    markClass(this)
  }

  /** A short printed form, in place of the object's internals. */
  abstract toJSON(): unknown

  equals(other: unknown): boolean {
    return this === other
  }

  /** A number that equal objects share. An object that equals only itself needs none. */
  hashKey(): number | undefined {
    return undefined
  }
}
