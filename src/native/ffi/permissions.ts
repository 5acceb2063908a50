/**
 * Node's permission model. It does not reach this package's threads and processes, which start without the
 * application's flags, nor any native code. So whatever those will do is checked here first, on the application's thread.
 */
import { devNull } from "node:os"
import { PermissionError } from "./LibraryLoadError.js"

/** Node defines `process.permission` only while the model is on. */
const model = (): NodeJS.ProcessPermission | undefined => process.permission

/** Node 20 cannot be asked about addons, but every version refuses one before it looks at the file. */
const mayLoadAddons = (): boolean => {
  try {
    process.dlopen({ exports: {} }, devNull)
    return true
  } catch (error) {
    return (error as NodeJS.ErrnoException).code !== "ERR_DLOPEN_DISABLED"
  }
}

const isGranted = {
  "--allow-addons": mayLoadAddons,
  "--allow-worker": () => process.permission.has("worker"),
  "--allow-child-process": () => process.permission.has("child")
}

export type Permission = keyof typeof isGranted

/** What it takes to call a library on a thread of ours, and in a process of ours. */
export const FOR_THREAD: ReadonlyArray<Permission> = ["--allow-addons", "--allow-worker"]
export const FOR_PROCESS: ReadonlyArray<Permission> = [...FOR_THREAD, "--allow-child-process"]

/** Throws a `PermissionError` that names every flag that is lacking. */
export const assertGranted = (needed: ReadonlyArray<Permission>): void => {
  if (model() === undefined) return
  const lacking = needed.filter((flag) => !isGranted[flag]())
  if (lacking.length > 0) throw new PermissionError(lacking)
}

/** A path that only a grant of everything covers. Asked with no path, Node 20 says yes if anything at all is granted. */
const ANYWHERE = "/effect-cuda-any-path"

/** Whether the application may read the path. With no path, whether it may read everything. */
export const mayRead = (path = ANYWHERE): boolean => model()?.has("fs.read", path) ?? true

/** Whether the application may write the path. With no path, whether it may write everything. */
export const mayWrite = (path = ANYWHERE): boolean => model()?.has("fs.write", path) ?? true
