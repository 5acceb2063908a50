/**
 * Native calls for the end of a worker thread. A terminated thread runs no more JavaScript, but Node-API's clean-up
 * hooks still run, and they do so before the thread's memory is freed.
 */
import { isMainThread } from "node:worker_threads"
import type { SharedLibrary } from "./sharedLibrary.js"

/** Has a function of the library called with one address if this thread ends. The result calls that off. */
export type AtThreadEnd<Name> = (name: Name, address: number) => () => void

export const bindAtThreadEnd = ({ handle, koffi }: SharedLibrary): AtThreadEnd<string> => {
  // The main thread's end is the process's, which leaves nothing behind.
  if (isMainThread) return () => () => {}
  const declare = (name: string) => koffi.load(null).func(name, "int", ["void *", "void *", "int64"])
  const [add, remove] = [declare("napi_add_env_cleanup_hook"), declare("napi_remove_env_cleanup_hook")]
  return (name, address) => {
    const hook = [koffi.node.env, handle.symbol(name), address]
    add(...hook)
    return () => void remove(...hook)
  }
}
