import { PlainError } from "./thrown.js"

/** `identity` is a sentence that says which one it is, such as `It is args[1] of saxpy.` */
export const released = (
  resource: string,
  why = "its scope closed",
  identity?: string
): PlainError<"ResourceReleased"> => {
  const cure = "Acquire it in a scope that outlives its uses, or acquire a new one."
  const sentences = [`This ${resource} cannot be used: ${why}.`, ...(identity === undefined ? [] : [identity]), cure]
  return new PlainError("ResourceReleased", { resource, message: sentences.join(" ") })
}
